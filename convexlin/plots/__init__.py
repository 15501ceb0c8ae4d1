"""Pictures of classifiers and of duality. Each takes an optional `ax` and returns the Axes it drew on."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
