"""Whole lifetimes as a Minari data set, with the oracle's actions, for in-context RL."""
