"""Evaluate the atoms whose value is the optimum of a problem of their own, at the user's point.

cvxpy would solve a `partial_optimize` or a `suppfunc` to a few digits, and cannot evaluate a `perspective`
near a scale of zero. It counts the hidden variables of the first among the problem's, so these get values.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.perspective import PerspectiveAtom
from cvxpy.atoms.suppfunc import SuppFuncAtom
from cvxpy.transforms.partial_optimize import PartialProblem

from convexlin.cvxpy_internals import conic_form, hidden_variables
from convexlin.deadline import run_stoppably
from convexlin.duality.certify.verdict import Verdict, decide_best
from convexlin.duality.program.affine import Array
from convexlin.duality.program.translation import Translation
from convexlin.duality.report import Report, Status
from convexlin.duality.reporting import make_report
from convexlin.duality.search.refinement import GapRefinement
from convexlin.duality.search.state import Search
from convexlin.duality.search.strategies import run

INNER_SHARE = 1e-3  # of tol, so that an inner problem's error decides nothing


class Completion:
    """The values that the variables hold, with the best ones for those that `partial_optimize` hides."""

    def __init__(self, translation: Translation, tol: float) -> None:
        self.translation, self.tol, self.is_certain = translation, tol, True
        self.values, atoms = translation.held_values(), translation.by_conic_form
        partial = [atom for atom in atoms if isinstance(atom, PartialProblem)]
        hidden = set().union(*map(hidden_variables, partial))
        names = {placed.variable.id: name for name, placed in translation.variables.items()}
        self._given: dict[int, Any] = {
            key: self.values[name] for key, name in names.items() if key not in hidden
        }
        for key in hidden:
            self.values[names[key]] = np.zeros(translation.variables[names[key]].variable.shape)
        for atom in reversed(partial):  # the outermost come first, and settle those inside them
            if hidden & (own := hidden_variables(atom)):
                found = self._optimum(atom)[1]
                self.values |= {names[key]: found[key] for key in own & found.keys()}
                hidden -= own

    def point(self) -> Array:
        return self.translation.point(self.values, self._value)

    def qualified(self, report: Report) -> Report:
        """A point may only seem worse than it is, if an inner problem was not solved."""
        if self.is_certain or report.status != Status.NOT_OPTIMAL:
            return report
        message = "Undecided: an atom's value is the optimum of an inner problem, which was not certified."
        return replace(report, status=Status.INCONCLUSIVE, message=message, witness=None)

    def _value(self, atom: Any) -> float | None:
        near_zero = isinstance(atom, PerspectiveAtom) and atom.args[0].value <= 1e-8  # as cvxpy takes it
        return self._optimum(atom)[0] if near_zero or isinstance(atom, SuppFuncAtom) else None

    def _optimum(self, atom: Any) -> tuple[float, dict[int, Array]]:
        """The atom's value, and values by id. Outside its domain, those of the nearest point in it."""
        form, constraints = conic_form(atom)
        objective, worst = (cp.Minimize(form), np.inf) if atom.is_convex() else (cp.Maximize(form), -np.inf)
        given = [
            (v, self._given[v.id])
            for v in cp.Problem(objective, constraints).variables()
            if v.id in self._given
        ]
        if not all(value is not None and np.isfinite(value).all() for _, value in given):
            return worst, {}
        verdict, found = self._solved(objective, [*constraints, *(v == value for v, value in given)])
        outside = verdict.status == Status.INFEASIBLE
        if not verdict.facts.feasible and given:
            distance = cp.max(cp.hstack([cp.max(cp.abs(v - value)) for v, value in given]))
            nearest, inside = self._solved(cp.Minimize(distance), constraints)
            size = max(np.abs(value).max() for _, value in given)
            if inside:
                verdict, found = self._solved(
                    objective, [*constraints, *(v == inside[v.id] for v, _ in given)]
                )
            if nearest.lower > self.tol * size:
                return worst, found
        self.is_certain &= outside or verdict.status in (Status.OPTIMAL, Status.UNATTAINED)
        return np.sign(worst) * verdict.point.value if verdict.point else worst, found

    def _solved(self, objective: Any, constraints: list[cp.Constraint]) -> tuple[Verdict, dict[int, Array]]:
        inner = Translation(cp.Problem(objective, constraints))
        point = (verdict := _verdict(inner, INNER_SHARE * self.tol)).facts.bracket.point
        return verdict, {p.variable.id: p.read(point.z) for p in inner.variables.values()} if point else {}


def solve_inner(problem: cp.Problem, tol: float) -> Report:
    """As `solve`, without the specialised solvers, for a problem made here. Only its variables are set."""
    translation = Translation(problem)
    verdict = _verdict(translation, tol)
    for placed in translation.variables.values():
        placed.variable.save_value(verdict.point and placed.read(verdict.point.z))
    with np.errstate(all="ignore"):
        return make_report(translation, verdict, np.zeros(translation.program.height), tol, None)


def _verdict(translation: Translation, tol: float) -> Verdict:
    with np.errstate(all="ignore"):
        search = Search(GapRefinement(translation.program, tol / 2), translation.sense)
        run_stoppably(lambda: run(search))
        return decide_best(translation.program, search.certificates(), None, translation.hidden, tol)
