"""The optimum's gradient in each Parameter, which is that of the Lagrangian (the envelope theorem).

Wherever a Parameter meets a variable, a new variable is added and pinned to zero. The pin's multiplier is the
Lagrangian's slope there, through any kink above it, and the chain rule takes it on to the Parameter. An entry
that differs between optimal points, or between optimal multipliers, has no derivative and reads NaN.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.wraps import nonneg_wrap, nonpos_wrap
from cvxpy.atoms.perspective import PerspectiveAtom
from cvxpy.atoms.suppfunc import SuppFuncAtom
from cvxpy.transforms.indicator import indicator
from cvxpy.transforms.partial_optimize import PartialProblem
from scipy import sparse

from convexlin.cvxpy_internals import conic_form
from convexlin.duality.certify.dual import DualPoint
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.tolerances import CLEAR
from convexlin.duality.problem.attributes import is_symmetric_variable, sparsity_pattern
from convexlin.duality.problem.labels import attribute_label, unique
from convexlin.duality.problem.support import UnsupportedProblem
from convexlin.duality.program.affine import Array
from convexlin.duality.program.program import Program
from convexlin.duality.program.translation import Translation
from convexlin.duality.search.refinement import SHARP, GapRefinement
from convexlin.duality.sensitivity.active_set import ActiveSet, TooLarge
from convexlin.duality.sensitivity.chain_rule import add_gradients, summed_to
from convexlin.duality.sensitivity.curvature import optimal_move
from convexlin.duality.sensitivity.matrices import NEGLIGIBLE, Matrix
from convexlin.duality.sensitivity.optimum import Optimum, refined
from convexlin.duality.sensitivity.polyhedron import spanning_vector
from convexlin.duality.sensitivity.prices import Multipliers
from convexlin.duality.verify import proposed_dual

# The atoms that are convex only while an argument is constant, and those that hide a problem.
PRODUCTS = (
    MulExpression,
    DivExpression,
    cp.kron,
    cp.conv,
    cp.convolve,
    cp.QuadForm,
    cp.quad_over_lin,
    cp.dotsort,
)
PROBLEMS = (PartialProblem, PerspectiveAtom, SuppFuncAtom, indicator)


class Site(NamedTuple):
    """The Lagrangian's slope in `node` is `sign` times the multipliers of `rows`."""

    node: Any
    rows: Array
    sign: float


def parameter_gradients(original: Translation, optimum: Optimum | None) -> dict[str, Any]:
    parameters, found = original.problem.parameters(), {}
    if parameters and optimum is not None:
        with suppress(TooLarge, UnsupportedProblem, np.linalg.LinAlgError):
            found = _gradients(original, optimum)
    names = unique(parameter.name() for parameter in parameters)
    gradients = (found.get(p.id, np.full(p.shape, np.nan)) for p in parameters)
    return {name: (original.sense * g + 0.0)[()] for name, g in zip(names, gradients, strict=True)}


def _gradients(original: Translation, given: Optimum) -> dict[int, Array]:
    pinned = _Pinned(original.problem)
    translation = Translation(pinned.problem)
    sites = pinned.sites(translation)
    pins = translation.program.over_rows([site.rows.ravel() for site in sites[: len(pinned.pins)]])
    if (optimum := _carried_over(original, given, translation, pins)) is None:
        return {}
    multipliers = Multipliers(active := ActiveSet(optimum))
    if multipliers.needs_secants:
        return {}
    program, z, parameters = translation.program, optimum.point.z, original.problem.parameters()

    def gradients(y: Array, at: Array, tie: float = 0.0) -> tuple[dict[int, Array], dict[int, Array]]:
        """And the sizes of their terms. An argument within `tie` of its own scale counts as zero."""

        def value(part: cp.Expression) -> Array:
            rows = translation.lower(part)
            values, floors = rows(at), tie * rows.magnitude(optimum.column_scales)
            return np.where(np.abs(values) < floors, 0.0, values).reshape(part.shape)

        totals, sizes = ({p.id: np.zeros(p.shape) for p in parameters} for _ in range(2))
        for node, rows, sign in sites:
            weight = sign * y[active.of_row[rows]]
            add_gradients(node, summed_to(weight, node.shape), value, totals, sizes)
        return totals, sizes

    found, sizes = gradients(active.y, z)
    changes, moved = [], z
    if not all(site.node.is_constant() for site in sites) and (move := optimal_move(active)).any():
        moved = z + move * optimum.column_scales.max() / np.abs(move).max()
        evaluated = program.is_output & ~program.needed
        moved[evaluated] = PrimalPoint(program, moved).z[evaluated]
        elsewhere, more = gradients(active.y, moved)
        differences = {key: elsewhere[key] - found[key] for key in found}
        changes.append((differences, {key: more[key] + sizes[key] for key in found}))
    if (step := _multiplier_move(multipliers)).any():
        changes.append(gradients(step, moved, optimum.tie))
    error = max(NEGLIGIBLE, optimum.gradient_error * active.is_inexact.any())
    for parameter in parameters:
        own = found[parameter.id] = _on_its_subspace(parameter, found[parameter.id])
        for pair in changes:
            change, size = (_on_its_subspace(parameter, part[parameter.id]) for part in pair)
            own[~(np.abs(change) <= error * size)] = np.nan
    return found


def _multiplier_move(multipliers: Multipliers) -> Array:
    active, varying = multipliers.active, np.flatnonzero(multipliers.varies)
    step = multipliers.moves[:, 0].copy()
    if len(varying) and not active.is_inexact.any():  # exact rows also show which signs forbid a move
        signs = -sparse.eye_array(len(varying), format="csr")[np.flatnonzero(~active.binding[varying])]
        step[varying] = spanning_vector(Matrix(active.G[varying].T), signs, multipliers.cut)
    return step


def _on_its_subspace(parameter: cp.Parameter, gradient: Array) -> Array:
    if parameter.sparse_idx is not None or parameter.attributes["diag"]:
        return np.where(sparsity_pattern(parameter), gradient, 0.0)
    return (gradient + gradient.mT) / 2 if is_symmetric_variable(parameter) else np.array(gradient)


def _carried_over(
    original: Translation, given: Optimum, translation: Translation, pins: Array
) -> Optimum | None:
    """The pinned problem's optimum, starting from the original's."""
    known: Mapping[int, Array] = {p.variable.id: p.read(given.point.z) for p in original.variables.values()}
    values = {
        name: known.get(p.variable.id, np.zeros(p.variable.shape))
        for name, p in translation.variables.items()
    }
    program, own = translation.program, GapRefinement(translation.program, SHARP)
    if not translation.opaque:
        point = PrimalPoint(program, translation.point(values))
        held = translation.by_row(original.by_label(given.dual.multipliers))
        if _layout(program) == _layout(given.program):  # then only the pins lack their multipliers
            count = int((~program.is_constrained).sum())
            dual = DualPoint(program, np.append(given.dual.state[:count], held[count:]))
            rows, columns, _ = program.entries_in(np.isin(np.arange(program.height), pins))
            dual = DualPoint(program, dual.state, -np.bincount(rows, dual.residual[columns], len(held)))
            gaps = point.value - dual.value, given.point.value - given.dual.value
            if (
                dual.stationary
                and point.nearly_feasible
                and abs(gaps[0] - gaps[1]) <= CLEAR * point.rounding.sum()
            ):
                return replace(given, point=point, dual=dual)
        own.start(point, *proposed_dual(translation, own, point, held))
    return refined(own, given.slater)


def _layout(program: Program) -> list[tuple[type, slice]]:
    return [(type(term.rule), term.rows) for term in program.terms]


class _Pinned:
    """The problem with its pins, which come after its own constraints."""

    def __init__(self, problem: cp.Problem) -> None:
        self.pins: list[tuple[Any, cp.Constraint]] = []
        self._implied: list[cp.Constraint] = []
        self._rewritten: dict[int, tuple[Any, Any]] = {}
        objective, constraints = self._rewrite(problem.objective), [*map(self._rewrite, problem.constraints)]
        self.problem = cp.Problem(objective, [*constraints, *self._implied, *(pin for _, pin in self.pins)])

    def sites(self, translation: Translation) -> list[Site]:
        rows = {
            id(e.constraint) if e.constraint is not None else e.label: e.rows for e in translation.constraints
        }
        sites = [Site(node, rows[id(pin)], -1.0) for node, pin in self.pins]
        for name, placed in translation.variables.items():
            for bound, side, sign in zip(
                placed.variable.bounds or (), ("lower", "upper"), (1.0, -1.0), strict=False
            ):
                if isinstance(bound, cp.Expression) and bound.parameters():
                    sites.append(Site(bound, rows[attribute_label(name, side)], sign))
        return sites

    def _rewrite(self, node: Any) -> Any:
        if not node.args or not node.parameters():
            return node
        if id(node) not in self._rewritten:
            self._rewritten[id(node)] = node, self._with_pins(node)
        return self._rewritten[id(node)][1]

    def _with_pins(self, node: Any) -> Any:
        if isinstance(node, PROBLEMS):
            form, constraints = conic_form(node)
            self._implied += [self._rewrite(constraint) for constraint in constraints]
            return _signed_like(node, self._pin(form) if form.is_constant() else self._rewrite(form))
        is_given = [isinstance(part, cp.Expression) and part.is_constant() for part in node.args]
        given = [
            constant and bool(part.parameters()) for part, constant in zip(node.args, is_given, strict=True)
        ]
        arguments = [
            part if constant else self._rewrite(part)
            for part, constant in zip(node.args, is_given, strict=True)
        ]
        in_data = any(isinstance(part, cp.Expression) and part.parameters() for part in node.get_data() or ())
        if isinstance(node, cp.Expression) and (in_data or (any(given) and isinstance(node, PRODUCTS))):
            return self._pin(node.copy(arguments))
        return node.copy(
            [self._pin(part) if pin else part for part, pin in zip(arguments, given, strict=True)]
        )

    def _pin(self, node: Any) -> cp.Expression:
        change = cp.Variable(node.shape)
        self.pins.append((node, change == 0))
        return _signed_like(node, node + change)


def _signed_like(node: Any, expression: cp.Expression) -> cp.Expression:
    """The atoms above may rely on the node's sign."""
    if node.is_nonneg():
        return nonneg_wrap(expression)
    return nonpos_wrap(expression) if node.is_nonpos() else expression
