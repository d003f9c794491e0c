"""The reference agents of the codebase domain."""
