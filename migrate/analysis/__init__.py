"""What names mean: imports, aliases, class hierarchy, and what a hook reaches."""
