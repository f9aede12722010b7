"""One reader for each format. Each gives a `SavedCheckpoint`, and runs nothing."""
