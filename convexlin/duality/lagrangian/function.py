"""The Lagrangian L(x, λ) and the dual function g(λ), to evaluate at any point."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints.cones import Cone

from convexlin.cvxpy_internals import (
    leaf_value,
    reserve_ids,
    values_preserved,
    without_solver_state,
)
from convexlin.display.loops.data import IndexedProblem
from convexlin.display.problem import Typeset
from convexlin.display.statements import Displayed
from convexlin.duality.certify.primal import PrimalPoint
from convexlin.duality.certify.verdict import violations
from convexlin.duality.dualize.open_bounds import with_finite_bounds
from convexlin.duality.lagrangian.arguments import Values, as_value_of, by_known_names, chosen_constraints
from convexlin.duality.lagrangian.convex import Infimum, convex_infimum
from convexlin.duality.lagrangian.integer import integer_infimum, linearised
from convexlin.duality.lagrangian.printing import Sides, typeset_lagrangian
from convexlin.duality.nonconvex import certificates
from convexlin.duality.nonconvex.quadratics import Lowered
from convexlin.duality.nonconvex.reading import Reading, quadratic_or_refused
from convexlin.duality.problem.integers import integer_entries, relaxation
from convexlin.duality.problem.labels import (
    constraints_by_label,
    variables_by_name,
)
from convexlin.duality.problem.support import GeometricProblem, NotDCP, require_real
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.affine_atoms import dense
from convexlin.duality.program.lowering import Placed
from convexlin.duality.program.translation import Translation, held_value
from convexlin.stored import Stored

Held = list[tuple[cp.Variable, Array]]
OUTSIDE = 1e-8  # a point this far outside the domain, relatively, is outside it
FRACTIONAL = 1e-6  # from an integer; solvers leave them this far


class Lagrangian(Displayed, Stored):
    """L(x, λ) = f(x) + Σ λᵢ·(constraint i), with cvxpy's signs; for `Maximize` the sum is subtracted.

    Points and multipliers are dicts by variable name and constraint label, like those of a `Report`. What
    is left out is taken from the problem as it stands. The constraints that are not relaxed, and attributes
    such as `nonneg` and `integer`, make up the domain, over which g takes its infimum.

    Examples
    --------
    >>> import cvxpy as cp, convexlin as cl
    >>> x = cp.Variable(name="x")
    >>> L = cl.lagrangian(cp.Problem(cp.Minimize(x**2), [(x >= 1).set_label("floor")]))
    >>> L({"x": 3}, {"floor": 1}), round(L.dual_function({"floor": 1}), 6)
    (7.0, 0.75)
    """

    def __init__(self, problem: cp.Problem, relax: Iterable[str | cp.Constraint] | None = None) -> None:
        require_real(problem, discrete=True)
        self.problem, self._sense = problem, 1.0 if isinstance(problem.objective, cp.Minimize) else -1.0
        self._variables = variables_by_name(problem)
        labelled = constraints_by_label(problem)
        self._relaxed = labelled if relax is None else chosen_constraints(labelled, relax)
        self._kept = {label: c for label, c in labelled.items() if label not in self._relaxed}
        self._twins = {id(x): relaxation(x) for x in problem.variables() if integer_entries(x).any()}
        self._last: tuple[bytes, tuple[float, Held | None]] | None = None
        self._reading = None
        try:
            self._labels = [e.label for e in Translation(self._without_integers(problem)).constraints]
        except (NotDCP, GeometricProblem) as cause:
            if self._twins:
                raise
            with quadratic_or_refused(cause):
                self._reading = Reading(problem)
            self._labels = [entry.label for entry in Lowered(self._reading).translation.constraints]

    def __getstate__(self) -> dict[str, Any]:
        return {"problem": without_solver_state(self.problem), "relax": list(self._relaxed)}

    def _restore(self, state: dict[str, Any]) -> None:
        problem = state["problem"]
        reserve_ids([*problem.variables(), *problem.parameters(), *problem.constraints])
        Lagrangian.__init__(self, problem, state.get("relax"))

    def __call__(self, point: Values = None, multipliers: Values = None) -> float:
        """L at a point.

        Parameters
        ----------
        point : dict, optional
            Values by variable name.
        multipliers : dict, optional
            By label, in the shapes of cvxpy's `dual_value`. A number stands for every entry.

        Returns
        -------
        float
            The worst infinity outside the domain.
        """
        point = by_known_names(point, self._variables, "point", "variable")
        given = [
            (v, as_value_of(point.get(name, held_value(v)), v, "point", name))
            for name, v in self._variables.items()
        ]
        for variable, value in given:
            if (np.abs(value - np.round(value)) > FRACTIONAL)[integer_entries(variable)].any():
                return self._sense * np.inf
            if id(variable) in self._twins:
                self._twins[id(variable)].save_value(
                    np.where(integer_entries(variable), np.round(value), value)
                )
        with self._holding([*given, *self._multipliers(multipliers)]), np.errstate(all="ignore"):
            if self._reading is not None:
                lowered, y, kept = self._quadratic(self._reading)
                x = np.concatenate([value.ravel() for _, value in given])
                inside = (certificates.violations(lowered.program, x)[kept] <= OUTSIDE).all()
                return self._sense * (float(y @ lowered.program.f(x)) if inside else np.inf)
            translation = Translation(self._without_integers(self.problem))
            at = PrimalPoint(translation.program, translation.point(translation.held_values()))
            excess = violations(at, translation.hidden, OUTSIDE)
            if any(
                (excess[e.rows] > OUTSIDE).any()
                for e in translation.constraints
                if e.label not in self._relaxed
            ):
                return self._sense * np.inf
            return self._sense * (at.value + float(sum(term.value for term in self._terms(clip=False))))

    def dual_function(self, multipliers: Values = None, *, tol: float = 1e-7) -> float:
        """g(λ): the infimum of L over the domain, or for `Maximize` its supremum. It bounds the optimum.

        g is infinite unless λ meets the dual's equations, which no computed λ does exactly; hence `tol`.

        Parameters
        ----------
        multipliers : dict, optional
            By label, in the shapes of cvxpy's `dual_value`. A number stands for every entry.
        tol : float, default 1e-7
            If g would be infinite, a coefficient of L whose terms cancel to this share is taken as zero.

        Returns
        -------
        float
            Infinite outside the dual cone. Where `minimiser` finds no point, it may be a weaker bound.
        """
        return self._sense * self._infimum(multipliers, tol)[0]

    def minimiser(self, multipliers: Values = None, *, tol: float = 1e-7) -> dict[str, Array]:
        """A point of the domain at which L attains g(λ).

        Parameters
        ----------
        multipliers : dict, optional
            By label, in the shapes of cvxpy's `dual_value`. A number stands for every entry.
        tol : float, default 1e-7
            If g would be infinite, a coefficient of L whose terms cancel to this share is taken as zero.

        Returns
        -------
        dict
            Values by variable name. The problem's own are not changed.

        Raises
        ------
        ValueError
            If no minimiser is found, as where g is infinite.
        """
        value, point = self._infimum(multipliers, tol)
        if point is None:
            cause = (
                "the domain is empty"
                if value > 0 and np.isinf(value)
                else "the infimum is not shown to be attained"
            )
            cause = "g is infinite at these multipliers, or was not bounded" if value == -np.inf else cause
            raise ValueError(f"L has no minimiser to give: {cause}.")
        return {name: value.copy() for name, (_, value) in zip(self._variables, point, strict=True)}

    def supergradient(self, multipliers: Values = None, *, tol: float = 1e-7) -> dict[str, Any]:
        """A slope of g at λ: each relaxed constraint's side at the `minimiser`.

        For `Maximize` g is convex and this is a subgradient, so a step against it improves the bound.

        Parameters
        ----------
        multipliers : dict, optional
            By label, in the shapes of cvxpy's `dual_value`. A number stands for every entry.
        tol : float, default 1e-7
            If g would be infinite, a coefficient of L whose terms cancel to this share is taken as zero.

        Returns
        -------
        dict
            By label, in the shapes of the multipliers.

        Raises
        ------
        ValueError
            If no minimiser is found, as where g is infinite.
        """
        point = self.minimiser(multipliers, tol=tol)
        with self._holding([(x, point[name]) for name, x in self._variables.items()]):
            found = {}
            for label, constraint in self._relaxed.items():
                sides = [self._sense * sign * dense(side) + 0.0 for sign, side in self._sides(label)]
                found[label] = (
                    sides if len(sides) > 1 else sides[0].reshape(constraint.dual_variables[0].shape)
                )
            return found

    def _infimum(self, multipliers: Values, tol: float) -> tuple[float, Held | None]:
        """Of `sense` times L. The last one is kept, so that g, its minimiser and its slope cost one solve."""
        held = self._multipliers(multipliers)
        key = pickle.dumps([tol, *(value for _, value in held), *map(leaf_value, self.problem.parameters())])
        if (last := self._last) is None or last[0] != key:
            with self._holding(held), np.errstate(all="ignore"):
                self._last = last = key, self._minimised(tol)
        return last[1]

    def _minimised(self, tol: float) -> tuple[float, Held | None]:
        for constraint in self._relaxed.values():
            size = max(np.abs(slot.value).max(initial=0.0) for slot in constraint.dual_variables)
            if constraint.dual_violation() > tol * size:
                return -np.inf, None
        if self._reading is not None:
            from convexlin.duality.lagrangian.quadratic import quadratic_infimum

            lowered, y, kept = self._quadratic(self._reading)
            return self._read(quadratic_infimum(lowered.program, y, kept, tol), lowered.translation)
        objective = cp.AddExpression([self._sense * self.problem.objective.expr, *self._terms(clip=True)])
        inner = self._without_integers(cp.Problem(cp.Minimize(objective), list(self._kept.values())))
        program = (translation := Translation(linearised(inner) if self._twins else inner)).program
        integers = np.zeros(program.width, bool)
        for x in self._variables.values():
            integers[self._placed(x, translation).columns[integer_entries(x)]] = True
        # Over a wide domain a tiny coefficient is worth much, so it is dropped only to make g finite.
        cleared = np.where(np.abs(program.cost) <= tol * program.cost_size, 0.0, program.cost)
        costs = [program.cost] * bool(program.constraints and (cleared != program.cost).any()) + [cleared]
        for cost in costs:
            own = program.with_objective(Affine.dot(cost, program.constant))
            found = integer_infimum(own, integers) if self._twins else convex_infimum(own)
            if found.value > -np.inf:
                break
        return self._read(found, translation)

    def _placed(self, x: cp.Variable, translation: Translation) -> Placed:
        return translation.lowering.placed[self._twins.get(id(x), x).id]

    def _read(self, found: Infimum, translation: Translation) -> tuple[float, Held | None]:
        if (z := found.point) is None:
            return found.value, None
        return found.value, [(x, self._placed(x, translation).read(z)) for x in self._variables.values()]

    def _quadratic(self, reading: Reading) -> tuple[Lowered, Array, Array]:
        """With the multipliers that are held, by row, and the rows of the domain."""
        lowered = Lowered(reading)
        y = lowered.multipliers({label: c.dual_value for label, c in self._relaxed.items()})
        kept = np.zeros(len(y), bool)
        for entry in lowered.translation.constraints:
            kept[entry.rows + 1] = entry.label not in self._relaxed
        return lowered, y, kept

    def _without_integers(self, problem: cp.Problem) -> cp.Problem:
        if not self._twins:
            return problem
        objective, *constraints = (
            part.tree_copy(self._twins) for part in (problem.objective, *problem.constraints)
        )
        return cp.Problem(objective, constraints)

    @contextmanager
    def _holding(self, values: Held) -> Iterator[None]:
        with values_preserved(self.problem):
            for variable, value in values:
                variable.save_value(value)
            yield

    def _multipliers(self, multipliers: Values) -> Held:
        multipliers, found = (
            by_known_names(multipliers, dict.fromkeys(self._labels), "multipliers", "constraint"),
            [],
        )
        for label, constraint in self._relaxed.items():
            value, slots = multipliers.get(label, constraint.dual_value), constraint.dual_variables
            pieces = [value] if len(slots) == 1 else value
            if not isinstance(pieces, list | tuple) or len(pieces) != len(slots):
                raise ValueError(
                    f"multipliers: {label!r} needs a list with an array for each argument of its cone."
                )
            found += [
                (s, as_value_of(piece, s, "multipliers", label))
                for s, piece in zip(slots, pieces, strict=True)
            ]
        return found

    def _sides(self, label: str) -> Sides:
        """A row such as x ≤ ∞ has no term."""
        constraint = self._relaxed[label]
        if isinstance(constraint, Cone):
            return [(-1.0, part) for part in constraint.args]
        if self._reading is not None and label in self._reading.radii:
            squared = self._reading.restored(self._reading.labelled[label].expr)
            return [(1.0, squared / (2 * self._reading.radii[label]))]
        finite, open_rows = with_finite_bounds(constraint)
        side = finite.expr if open_rows is None else cp.multiply(1 - open_rows, finite.expr)
        return [(-1.0 if isinstance(constraint, cp.NonNeg) else 1.0, side)]

    def _terms(self, *, clip: bool) -> Iterator[cp.Expression]:
        """With `clip`, a solver's −1e-12 does not make the term of a convex inequality concave."""
        for label, constraint in self._relaxed.items():
            for slot, (sign, side) in zip(constraint.dual_variables, self._sides(label), strict=True):
                weights = np.maximum(slot.value, 0) if clip and not side.is_affine() else slot.value
                yield cp.sum(cp.multiply(sign * weights, side))

    def _typeset(self) -> Typeset:
        shown = (
            Lagrangian(IndexedProblem(self.problem).problem, list(self._relaxed))
            if self._reading is None
            else self
        )
        relaxed = {label: (c, shown._sides(label)) for label, c in shown._relaxed.items()}
        return typeset_lagrangian(shown.problem, relaxed, list(shown._kept.values()))


def lagrangian(problem: cp.Problem, relax: Iterable[str | cp.Constraint] | None = None) -> Lagrangian:
    """L(x, λ) and g(λ) for a problem, so that g(λ) ≤ p* ≤ f(x) can be seen at points of one's own.

    Parameters
    ----------
    problem : cvxpy.Problem
        A real DCP problem, which may have integer variables; or a continuous non-convex quadratic one.
    relax : list of str, optional
        The labels of the constraints that get multipliers, or those constraints. The others stay as the
        domain. By default all are relaxed.

    Returns
    -------
    Lagrangian
        It prints, is called as `L(point, multipliers)`, and has `dual_function`, `minimiser` and
        `supergradient`, each of `multipliers`.

    Raises
    ------
    UnsupportedProblem
        For any other problem, with the cause.
    ValueError
        If `relax` names no constraint of the problem.

    Examples
    --------
    >>> import cvxpy as cp
    >>> import convexlin as cl
    >>> x = cp.Variable(3, boolean=True, name="x")
    >>> weight = (x @ [2, 3, 4] <= 6).set_label("weight")
    >>> L = cl.lagrangian(cp.Problem(cp.Maximize(x @ [3, 4, 4]), [weight]), relax=["weight"])
    >>> L.dual_function({"weight": 1.25}), L.minimiser({"weight": 1.25})["x"].tolist()
    (8.25, [1.0, 1.0, 0.0])
    """
    return Lagrangian(problem, relax)
