"""Rules for machines that keep everything in 32-bit words, as GPUs do. A target picks those that suit it."""
