"""What users' programs import: a converted folder and its loaders."""
