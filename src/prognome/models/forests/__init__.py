"""Models made of regression trees, and the compiled code that grows them."""
