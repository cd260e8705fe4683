"""Predict behaviour and treatment response from brain images."""

import lazy_loader

# The names in __init__.pyi load on first use, so that the command's help waits for no library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
