"""Plain Python and NumPy, whose meaning the rewrite must not change."""
