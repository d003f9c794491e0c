"""Compiling, keyed randomness, and the loops around a compiled domain's rules."""
