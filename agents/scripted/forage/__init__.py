"""The reference agents of Forage."""
