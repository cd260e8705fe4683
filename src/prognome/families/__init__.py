"""What differs between numbers and classes: chances, metrics, permutations and limits."""
