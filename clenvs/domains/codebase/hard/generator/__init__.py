"""Draws a project's plan, lays it out, and writes its files."""
