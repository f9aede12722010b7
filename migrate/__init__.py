"""Migrates legacy RLlib models to ModelV2 and proves the result equivalent."""

__version__ = "0.1.0"
