"""Follows values through a project: variables, calls, copies, options, and YAML or JSON files."""
