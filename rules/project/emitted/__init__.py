"""Modules that are written into users' projects, as far as they are used. Never imported."""
