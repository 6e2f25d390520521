"""A compiler launcher: it lets clang do a command, and then redoes the end of the work for the files that gain."""
