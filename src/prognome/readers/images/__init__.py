"""Maps on a volume or a surface, and what can be made from preprocessed BOLD."""
