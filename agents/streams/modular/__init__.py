"""Methods that give each task whole modules."""
