"""Database exploration: questions about a company warehouse that migrates without notice."""
