"""Measures a model from inside another library's training loop."""
