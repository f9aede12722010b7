"""What a project needs before its first line runs: pins, and Keras 2."""
