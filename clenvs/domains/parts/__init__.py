"""What several domains are built from."""
