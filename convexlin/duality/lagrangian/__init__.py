"""The Lagrangian, and its infimum over a domain that is convex, has integers, or is quadratic."""

from convexlin.duality.lagrangian.function import Lagrangian, lagrangian

__all__ = ["Lagrangian", "lagrangian"]
