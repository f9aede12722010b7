"""Old checkpoint in, proven new one out."""
