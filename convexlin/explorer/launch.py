"""The explorer's entry point, which can be imported without the notebook extra."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from convexlin.explorer.widget import Explorer


def explore(X: Any, y: Any, *, method: str = "svm", C: float = 1.0, kernel: str = "linear") -> Explorer:
    """A Jupyter widget for data with two features, in which points can be moved, added and removed.

    The boundary, the multipliers, the gap and the KKT table follow each change. X and y are not modified.
    """
    try:
        from convexlin.explorer.widget import Explorer
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'explore needs {error.name}. In the checkout, run: pip install ".[notebook]"', name=error.name
        ) from error
    return Explorer(X, y, method, C, kernel)
