"""The tables of an evaluation, apart from those that belong to one claim."""
