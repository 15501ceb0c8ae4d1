"""Problems with rational data, and what is known of their answers. A point maps names to rationals."""

from __future__ import annotations

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from math import inf

from tests.exact.rational import is_semidefinite, length, square

ZERO = Fraction(0)


class Affine:
    def __init__(self, coefficients=(), constant=0):
        self.coefficients = {name: Fraction(a) for name, a in dict(coefficients).items() if a}
        self.constant = Fraction(constant)

    def __call__(self, x):
        return sum((a * x[name] for name, a in self.coefficients.items()), self.constant)

    def magnitude(self, x):
        """The summed magnitudes of the terms at x."""
        return sum((abs(a * x[name]) for name, a in self.coefficients.items()), abs(self.constant))

    def __getitem__(self, name):
        return self.coefficients.get(name, ZERO)

    def __add__(self, other):
        other = as_affine(other)
        names = self.coefficients | other.coefficients
        return Affine({name: self[name] + other[name] for name in names}, self.constant + other.constant)

    def __mul__(self, factor):
        factor = Fraction(factor)
        return Affine({name: a * factor for name, a in self.coefficients.items()}, self.constant * factor)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self):
        return self * -1

    def __sub__(self, other):
        return self + -other

    def __rsub__(self, other):
        return -self + other

    def __repr__(self):
        parts = [f"{float(a)!r} {name}" for name, a in self.coefficients.items()]
        return " + ".join(parts + [repr(float(self.constant))] * bool(self.constant or not parts))

    def homogeneous(self):
        return Affine(self.coefficients)

    def substituted(self, name, replacement):
        return self + (replacement - variable(name)) * self[name] if self[name] else self


def as_affine(value):
    return value if isinstance(value, Affine) else Affine(constant=value)


def variable(name):
    return Affine({name: 1})


class Rows:
    """What terms and constraints share: a tuple of affine rows."""

    rows: tuple[Affine, ...]

    @cached_property
    def names(self):
        return {name for row in self.rows for name in row.coefficients}

    def mapped(self, change):
        return replace(self, rows=tuple(map(change, self.rows)))


@dataclass(frozen=True)
class Term(Rows):
    """weight·f(rows), where f is "linear" (of one row), "squares", "norm" or "max"."""

    kind: str
    rows: tuple[Affine, ...]
    weight: Fraction = Fraction(1)

    def __call__(self, x):
        values = [row(x) for row in self.rows]
        if self.kind == "squares":
            return self.weight * sum(value * value for value in values)
        return self.weight * (length(values) if self.kind == "norm" else max(values))

    def magnitude(self, x, *, expanded=True):
        """How far the value moves, to first order, per relative change of every datum and of x.

        Squares without constants may be written `expanded`, as xᵀQx, whose terms cancel later.
        """
        sizes = [row.magnitude(x) for row in self.rows]
        if self.kind != "squares":
            return abs(self.weight) * sum(sizes)
        if expanded and not any(row.constant for row in self.rows):
            return 2 * self.weight * sum(size * size for size in sizes)
        # A residual is known only to the last digits of its terms, so it never counts as less.
        residuals = [abs(row(x)) + size / 2**46 for row, size in zip(self.rows, sizes, strict=True)]
        return 2 * self.weight * sum(r * size for r, size in zip(residuals, sizes, strict=True))


def linear(row, weight=1):
    return Term("linear", (as_affine(row),), Fraction(weight))


def total(terms, x):
    return sum((term(x) for term in terms), ZERO)


def magnitude(terms, x):
    return sum((term.magnitude(x) for term in terms), ZERO)


@dataclass(frozen=True)
class Constraint(Rows):
    """Rows in a cone.

    "nonneg" and "zero" have one row. "soc" is ‖u‖ ≤ t and "squares" is ‖u‖² ≤ t, for rows (t, *u). "psd" has
    the entries of a symmetric matrix. `price` is the size of an optimal multiplier, where one is known.
    """

    cone: str
    rows: tuple[Affine, ...]
    price: Fraction = ZERO

    @cached_property
    def terms(self):
        """Terms that sum to the g of g(x) ≤ 0 or g(x) = 0. For a matrix they only give its magnitude."""
        if self.cone == "psd":
            return tuple(linear(row, -1) for row in self.rows)
        curved = {"soc": "norm", "squares": "squares"}.get(self.cone)
        return (linear(self.rows[0], -1), *([Term(curved, self.rows[1:])] if curved else []))

    def violation(self, x):
        """Positive where a constraint other than a matrix is violated."""
        excess = total(self.terms, x)
        return abs(excess) if self.cone == "zero" else excess

    def holds(self, x):
        if self.cone == "psd":
            return is_semidefinite(square([row(x) for row in self.rows]))
        return self.violation(x) <= 0


def constraint(cone, *rows, price=0):
    return Constraint(cone, tuple(map(as_affine, rows)), Fraction(price))


@dataclass(frozen=True)
class Block:
    """A minimisation over its own variables, with its answer."""

    units: dict[str, Fraction]  # a typical step of each variable, for drawing wrong points and probes
    objective: tuple[Term, ...]
    constraints: tuple[Constraint, ...]
    optimum: Fraction | float  # p*
    dual_optimum: Fraction | float  # d*
    minimiser: dict | None = None
    feasible: dict | None = None  # a feasible point, seldom the minimiser
    slater: bool = True
    dual_attained: bool = True
    unique_multipliers: bool = False  # False also where the oracle does not know

    @property
    def regular(self):
        """Whether there is a KKT pair."""
        return self.minimiser is not None and self.dual_attained and self.optimum == self.dual_optimum


@dataclass(frozen=True)
class Model:
    """Independent blocks plus a constant, with `links` that are slack at the minimiser.

    All its values are those of a minimisation. With `maximise`, cvxpy is given the negated objective.
    """

    blocks: tuple[Block, ...]
    links: tuple[Constraint, ...] = ()
    constant: Fraction = ZERO
    maximise: bool = False

    @cached_property
    def units(self):
        return {name: unit for block in self.blocks for name, unit in block.units.items()}

    @cached_property
    def objective(self):
        constant = [linear(self.constant)] if self.constant else []
        return (*(term for block in self.blocks for term in block.objective), *constant)

    @cached_property
    def constraints(self):
        return (*(c for block in self.blocks for c in block.constraints), *self.links)

    @cached_property
    def optimum(self):
        values = [block.optimum for block in self.blocks]
        return inf if inf in values else sum(values, self.constant)

    @cached_property
    def dual_optimum(self):
        values = [block.dual_optimum for block in self.blocks]
        return -inf if -inf in values else sum(values, self.constant)

    @cached_property
    def minimiser(self):
        if any(block.minimiser is None for block in self.blocks):
            return None
        return {name: value for block in self.blocks for name, value in block.minimiser.items()}

    @cached_property
    def anchor(self):
        """In each block the minimiser, or failing that a feasible point, or the origin."""
        points = [b.minimiser or b.feasible or dict.fromkeys(b.units, ZERO) for b in self.blocks]
        return {name: value for point in points for name, value in point.items()}

    @property
    def slater(self):
        return all(block.slater for block in self.blocks)

    @property
    def dual_attained(self):
        return all(block.dual_attained for block in self.blocks)

    @property
    def regular(self):
        return all(block.regular for block in self.blocks)

    @property
    def status(self):
        if abs(self.optimum) == inf:
            return "infeasible" if self.optimum > 0 else "unbounded"
        return "unattained" if self.minimiser is None else "optimal"
