"""From held-out predictions to scores, intervals, tests and a verdict."""
