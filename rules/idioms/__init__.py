"""Rules that read a whole expression of the input, such as a sum or a function of one byte, and spell it anew."""
