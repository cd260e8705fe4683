"""Readers of the files that users bring, and writers of the files that they take away."""
