"""Continual learners for the image streams, all on one training loop."""
