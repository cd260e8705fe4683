"""All the sentences of notes, verdicts and methods, and how numbers read in them."""
