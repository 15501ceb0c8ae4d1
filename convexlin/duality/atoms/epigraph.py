"""A convex function that the verifier knows as the optimum of a small program of its own."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from convexlin.duality.program.affine import Affine, Array


class Subdifferential(NamedTuple):
    """A subgradient in the relative interior, and the projection onto the moves that lead to the others."""

    centre: Array
    project: Callable[[Array], Array] | None = None  # None where the function is smooth


class Epigraph:
    """f(a) = min over u of value(a, u), subject to each of blocks(a, u) being positive semidefinite.

    The checker sees only that program, on cones and functions that it knows. The minimiser and the
    multipliers have closed forms, so a point is carried into it with no solver. All arguments are flat.
    """

    # What the checker relies on.

    @property
    def hidden(self) -> int:
        """The length of u."""
        raise NotImplementedError

    def value(self, a: Affine, u: Affine, apply: Callable[..., Affine]) -> Affine:
        """`apply(function, arguments)` gives the values of a `ConvexFunction`."""
        raise NotImplementedError

    def blocks(self, a: Affine, u: Affine) -> list[Affine]:
        return []

    def minimiser(self, a: Array) -> Array:
        """Outside the domain of f, a u at which the value is infinite."""
        raise NotImplementedError

    def sizes(self, terms: Array) -> Array | float:
        """The scale of u, for arguments whose terms have these sizes. No tolerance takes a larger one."""
        return terms.max()

    # What only guides the search, and only where there are blocks.

    def subdifferential(self, a: Array, tie: float) -> Subdifferential:
        """At `a`, taking eigenvalues or singular values within `tie` of a kink to lie on it."""
        raise NotImplementedError

    def multipliers(self, slope: Array, u: Array) -> list[Array]:
        """The matrix for each block under which u is stationary, and the Lagrangian has this slope in a."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class HiddenColumns:
    """The columns that hold the u of an epigraph with these arguments."""

    rule: Epigraph
    arguments: Affine
    columns: Array
