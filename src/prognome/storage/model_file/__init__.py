"""Save a model as arrays and JSON, and read it back without running anything."""
