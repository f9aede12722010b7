"""The project around a ModelV2: its configs, its registration and the loops that act with it."""
