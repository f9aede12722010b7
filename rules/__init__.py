"""One module per legacy idiom."""
