"""Freezing, masking and growing a network. Nothing here knows what the network is for."""
