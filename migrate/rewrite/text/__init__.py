"""Edits, imports, helpers and layout: from new code to a file's new text."""
