"""What a user can state about brain data. A study file is checked against these without NumPy."""

from typing import Literal

EdgeOrder = Literal["triu", "tril"]
Values = Literal["r", "z", "covariance", "counts"]
Directions = Literal["average"]
Zeros = Literal["missing", "data"]
# The ways to give a mask of edges.
MASK_KEYS = ("positive", "negative", "signed")
