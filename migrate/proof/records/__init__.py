"""What a proof is given and what it finds, as plain data."""
