"""Imputers for a battery of scores. They never see the images."""
