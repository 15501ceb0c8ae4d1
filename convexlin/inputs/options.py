"""Hyperparameters: each check returns the value as a plain number, or names the argument it refuses."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any


def as_number(value: Any, name: str) -> float:
    if isinstance(value, Real) and not isinstance(value, bool):
        return float(value)
    raise ValueError(f"{name} must be a number, got {value!r}.")


def as_finite(value: Any, name: str) -> float:
    if not math.isfinite(number := as_number(value, name)):
        raise ValueError(f"{name} must be finite, got {number}.")
    return number


def as_positive(value: Any, name: str, *, infinite: bool = False) -> float:
    """A number above zero; `infinite` admits inf, as for C."""
    number = as_number(value, name) if infinite else as_finite(value, name)
    if not number > 0:
        raise ValueError(f"{name} must be positive, got {number:g}.")
    return number


def as_nonnegative(value: Any, name: str) -> float:
    if (number := as_finite(value, name)) < 0:
        raise ValueError(f"{name} must not be negative, got {number:g}.")
    return number


def as_fraction(value: Any, name: str) -> float:
    if not 0 <= (number := as_number(value, name)) <= 1:
        raise ValueError(f"{name} must be between 0 and 1, got {number:g}.")
    return number


def as_count(value: Any, name: str, *, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, got {value!r}.")
    return int(value)
