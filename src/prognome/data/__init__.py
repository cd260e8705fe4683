"""People, their images as columns, and the training view that models learn from."""
