"""Heads-up no-limit Texas hold'em against a pool of opponents with leaks."""
