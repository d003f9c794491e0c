"""From what a user's own loop played to a result."""
