"""Unique names for a problem's variables and constraints."""

from __future__ import annotations

from collections.abc import Iterable

import cvxpy as cp


def unique(names: Iterable[str]) -> list[str]:
    """The names in order, with a count added to each repeat."""
    taken: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for name in names:
        candidate = name
        while candidate in taken:
            repeats[name] = repeats.get(name, 1) + 1
            candidate = f"{name} ({repeats[name]})"
        taken[candidate] = None
    return list(taken)


def constraint_labels(problem: cp.Problem) -> list[str]:
    """One label for each of `problem.constraints`: its own, or its position."""
    return unique(c.label or f"constraint {i}" for i, c in enumerate(problem.constraints))


def variable_names(problem: cp.Problem) -> list[str]:
    """One name for each of `problem.variables()`."""
    return unique(variable.name() for variable in problem.variables())


def attribute_label(variable_name: str, attribute: str) -> str:
    """The label of the constraint that an attribute implies, such as "x nonneg" or "x lower"."""
    return f"{variable_name} {attribute}"


def constraints_by_label(problem: cp.Problem) -> dict[str, cp.Constraint]:
    return dict(zip(constraint_labels(problem), problem.constraints, strict=True))


def variables_by_name(problem: cp.Problem) -> dict[str, cp.Variable]:
    return dict(zip(variable_names(problem), problem.variables(), strict=True))
