"""Linear classifiers as cvxpy problems, with textbook duals and checked answers.

Names load on first use (see `__init__.pyi`), so importing the package does not pay for scikit-learn or numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
