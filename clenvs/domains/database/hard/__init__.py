"""Questions about a large warehouse, whose answers turn on policies that no query shows."""
