"""Codebase adaptation: fix one bug at a time in a generated Python project."""
