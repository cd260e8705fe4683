"""What a finished analysis is, as plain data."""
