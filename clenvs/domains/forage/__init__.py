"""Foraging in a grid world, among items whose worth is hidden."""
