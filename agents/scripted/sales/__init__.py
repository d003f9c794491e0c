"""The reference agents of Sales."""
