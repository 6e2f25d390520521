"""What can be known of a term without running it: its bits, its range, and where its lanes come from."""
