"""Scenarios, spaces and Ray versions: plain data that every other package shares."""
