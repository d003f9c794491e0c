"""What users give us by name or in files: errors, checks and the registries."""
