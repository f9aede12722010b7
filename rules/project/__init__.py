"""Fixers: what surrounds the models, such as trainers, configs, environments and pins."""
