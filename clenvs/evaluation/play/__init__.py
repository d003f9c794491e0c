"""Plays lifetimes: the arms, probes and the one loop."""
