"""TensorFlow 1's layers, variables, scopes and operations."""
