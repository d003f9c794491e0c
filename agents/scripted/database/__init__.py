"""The reference agents of the database domain."""
