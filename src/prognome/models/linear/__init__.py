"""Models that end in a weight per feature."""
