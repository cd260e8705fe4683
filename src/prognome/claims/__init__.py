"""What a study sets out to show. Each claim owns its runs, its test and its verdict."""
