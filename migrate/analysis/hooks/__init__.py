"""What the values in a model's code may be, and when its parts run."""
