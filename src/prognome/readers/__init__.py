"""Readers of people's tables, connectomes and images."""
