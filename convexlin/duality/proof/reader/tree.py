"""The user's problem as a `Statement`. Every number comes from the expression tree, and none is rounded."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.wraps import nsd_wrap, psd_wrap
from cvxpy.constraints import Equality, Inequality
from cvxpy.expressions.leaf import Leaf
from scipy import sparse

from convexlin.cvxpy_internals import leaf_value
from convexlin.duality.problem.attributes import labelled_attributes
from convexlin.duality.problem.labels import (
    constraints_by_label,
    unique,
    variables_by_name,
)
from convexlin.duality.proof.checker.exact import ONE, ZERO, Linear, Unprovable
from convexlin.duality.proof.checker.statement import Block, Statement
from convexlin.duality.proof.reader.affine import affine_atom, array_of
from convexlin.duality.proof.reader.atoms import READINGS, weighted_mean
from convexlin.duality.proof.reader.builder import INFINITE, INFINITY, NOTHING, Builder, datum, require_small
from convexlin.duality.proof.reader.leaves import additions, before_rounding, free_entries, stored_entries
from convexlin.duality.proof.reader.spectral import lower_triangle

ROUNDED_SUM = "rounded_sum"


class Reader(Builder):
    """`parameters` are values by id; without them, Parameters are read as they are now."""

    def __init__(self, problem: cp.Problem, parameters: Mapping[int, Any] | None = None) -> None:
        super().__init__()
        self.cache: dict[int, tuple[Any, np.ndarray]] = {}
        self.entries: list[tuple[str, tuple[int, ...]]] = []  # the variable and index of the first columns
        self.kept: dict[str, np.ndarray] = {}  # by label, the rows of a linear constraint that can bind
        self.atoms: list[Linear] = []  # the convex atoms, and minus the concave ones
        self._parameters, self._variables = parameters, dict[int, np.ndarray]()

        labelled = list(constraints_by_label(problem).items())
        for name, variable in variables_by_name(problem).items():
            self.entries += [(name, at) for at in self._declare(variable, name)]
            labelled += labelled_attributes(name, variable).items()
        objective = self.rows(problem.objective.expr).item()
        self.constraints = [block for label, c in labelled for block in self.blocks(c, label) if block.rows]
        sense: Any = "minimize" if isinstance(problem.objective, cp.Minimize) else "maximize"
        blocks = self.constraints + self._definitions_used(objective)
        self.statement = Statement(unique(self.names), sense, objective, blocks, self.products)

    def rows(self, node: Any) -> np.ndarray:
        if id(node) not in self.cache:
            require_small(node.size)
            rows = self._leaf(node) if isinstance(node, Leaf) else affine_atom(self, node)
            self.cache[id(node)] = node, array_of(self._atom(node) if rows is None else rows, node.shape)
        return self.cache[id(node)][1]

    def rational_rows(self, matrix: Any, transposed: bool = False) -> list[Linear] | None:
        """A constant matrix, or a vector as one row, without filling in sparse data. None if irrational."""
        if isinstance(matrix, psd_wrap | nsd_wrap) or (
            isinstance(matrix, cp.transpose) and matrix.axes is None
        ):
            return self.rational_rows(matrix.args[0], transposed != isinstance(matrix, cp.transpose))
        if isinstance(matrix, Leaf) and matrix.ndim == 2 and not additions(matrix).number:
            lines = [Linear({}) for _ in range(matrix.shape[transposed])]
            for at, entry in stored_entries(self._value(matrix)).items():
                lines[at[transposed]].coefficients[at[not transposed]] = entry
            return lines
        rows = self.rows(matrix)
        if any(row.coefficients for row in rows.flat):
            return None
        table = np.atleast_2d(rows.T if transposed else rows)
        return [Linear({j: row.constant for j, row in enumerate(line) if row.constant}) for line in table]

    def blocks(self, constraint: Any, label: str) -> list[Block]:
        if isinstance(constraint, Equality | Inequality | cp.Zero | cp.NonNeg | cp.NonPos):
            return [self._linear_block(constraint, label)]
        *_, last = arguments = [self.rows(argument) for argument in constraint.args]
        kind, flat = type(constraint).__name__, [argument.ravel() for argument in arguments]

        def by_cone(array: np.ndarray, count: int) -> list[list[Any]]:
            return (array.T if constraint.axis == 0 else array).reshape(count, -1).tolist()

        if kind == "PSD":
            matrices = last.reshape(-1, *last.shape[-2:])
            return [Block(label, "semidefinite", lower_triangle(matrix)) for matrix in matrices]
        if kind == "SOC":
            pairs = zip(flat[0], by_cone(last, flat[0].size), strict=True)
            return [Block(label, "second_order", [t, *w]) for t, w in pairs]
        if kind == "RSOC":
            triples = zip(flat[0], flat[1], by_cone(last, flat[0].size), strict=True)
            return [Block(label, "rotated", [t + t, u, *w]) for t, u, w in triples]
        if kind == "ExpCone":
            return [Block(label, "exponential", list(rows)) for rows in zip(*flat, strict=True)]
        if kind in ("PowCone3D", "PowConeND"):
            alpha = self.rows(constraint.alpha)
            if any(entry.coefficients or not 0 < entry.constant < 1 for entry in alpha.flat):
                raise Unprovable("a power cone's exponent is not a rational number between 0 and 1")
            if kind == "PowCone3D":
                cones = zip(*flat, alpha.flat, strict=True)
                return [Block(label, "power", [x, y, z], a.constant) for x, y, z, a in cones]
            outer, self.atom = self.atom, "geo_mean"
            cones = zip(by_cone(arguments[0], last.size), by_cone(alpha, last.size), last.flat, strict=True)
            means = [(weighted_mean(self, x, [a.constant for a in weights]), z) for x, weights, z in cones]
            self.atom = outer
            return [Block(label, "nonnegative", [mean - z, mean + z]) for mean, z in means]
        raise Unprovable(f"it has a {kind} constraint, which proofs do not cover")

    def _linear_block(self, constraint: Any, label: str) -> Block:
        """Signed so that cvxpy's multiplier is the block's."""
        rows = self.rows(constraint.expr).ravel()
        rows = rows if isinstance(constraint, cp.NonNeg) else -rows
        is_equation = isinstance(constraint, Equality | cp.Zero)
        kept = np.array([is_equation or row.coefficients.get(INFINITY, ZERO) <= 0 for row in rows], bool)
        self.kept[label] = kept.reshape(constraint.shape)
        return Block(label, "zero" if is_equation else "nonnegative", list(rows[kept]))

    def _declare(self, variable: cp.Variable, name: str) -> list[tuple[int, ...]]:
        require_small(variable.size)
        rows = self._variables[variable.id] = np.full(variable.shape, NOTHING)
        entries = list(free_entries(variable))
        for at, places in entries:
            column = self.column(name=f"{name}[{','.join(map(str, at))}]" if at else name)
            for place in places:
                rows[place] = column
        return [at for at, _ in entries]

    def _leaf(self, leaf: Any) -> Any:
        if isinstance(leaf, cp.Variable):
            if leaf.id not in self._variables:  # one that partial_optimize hides
                self._declare(leaf, leaf.name())
                for label, constraint in labelled_attributes(leaf.name(), leaf).items():
                    self.definitions += [(block, None) for block in self.blocks(constraint, label)]
            return self._variables[leaf.id]
        if not sparse.issparse(value := self._value(leaf)):
            return list(map(datum, np.asarray(value, dtype=float).ravel().tolist()))
        rows, left = np.full(leaf.shape, NOTHING), additions(leaf)
        outer, self.atom = self.atom, ROUNDED_SUM
        cancelled = dict.fromkeys(zip(*value.tocoo().coords, strict=True), ZERO)  # sums that came to zero
        for at, entry in (cancelled | stored_entries(value)).items():
            rows[at] = self.enclosed(before_rounding(entry, left))
        self.atom = outer
        return rows

    def _value(self, leaf: Any) -> Any:
        if isinstance(leaf, cp.Constant):
            return leaf.value
        value = leaf_value(leaf) if self._parameters is None else self._parameters.get(leaf.id)
        if value is None:
            raise Unprovable(f"the value of the Parameter {leaf.name()!r} is not known")
        entries = value.data if sparse.issparse(value) else np.asarray(value)
        if (leaf.is_nonneg() and (entries < 0).any()) or (leaf.is_nonpos() and (entries > 0).any()):
            raise Unprovable(f"the Parameter {leaf.name()!r} does not have exactly its declared sign")
        return value

    def _atom(self, atom: Any) -> np.ndarray:
        """A column bounds its atom on one side only. The DCP rules make that enough, if their signs hold."""
        kind = type(atom).__name__
        if kind not in READINGS or not type(atom).__module__.startswith("cvxpy."):
            raise Unprovable(f"it uses {kind}, which proofs do not cover")
        outer, name = self.atom, _SHORT_NAMES.get(kind, kind.removesuffix("Approx").lower())
        self.atom = name
        rows = array_of(READINGS[kind](self, atom), atom.shape)
        self.atom = outer
        if not atom.is_constant():
            self.atoms.append(Linear.sum(rows.flat).scaled(ONE if atom.is_convex() else -ONE))
            return rows
        if not self.is_constant(*rows.flat):
            raise Unprovable(f"it takes {name} of constants that could not be enclosed")
        for low, high in map(self.interval, rows.flat):
            if (atom.is_nonneg() and low < 0) or (atom.is_nonpos() and high > 0):
                raise Unprovable(f"{name} of a constant is not shown to have the sign that cvxpy gives it")
        return rows

    def _definitions_used(self, objective: Linear) -> list[Block]:
        """A term of weight zero would leave the dual without an interior."""
        rows = [objective, *(p.row for p in self.products), *(r for b in self.constraints for r in b.rows)]
        used, kept = {j for row in rows for j in row.coefficients}, []
        for block, owner in reversed(self.definitions):
            if block.rows and (owner is None or owner in used):
                kept.append(block)
                used.update(*(row.coefficients for row in block.rows))
        if INFINITY in used:
            raise Unprovable(INFINITE)
        return kept[::-1]


_SHORT_NAMES = {
    "quad_over_lin": "squares",
    "QuadForm": "quad_form",
    "HuberAtom": "huber",
    "HuberPerspectiveAtom": "huber",
    "GeoMean": "geo_mean",
    "GeoMeanApprox": "geo_mean",
    "MatrixFrac": "matrix_frac",
    "PerspectiveAtom": "perspective",
}
