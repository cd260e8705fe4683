"""Statistics as functions of plain arrays. They know no study, and each is written once."""
