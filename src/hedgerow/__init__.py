"""Classify rare events with random forests, and keep an error bound for each class."""

import lazy_loader

__version__ = "0.2.0"

# __init__.pyi lists the public names. They load on first use, so that the command's help needs no scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
