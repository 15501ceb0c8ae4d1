"""What must hold of any dual, against Clarabel's solution of the primal."""

import re
import warnings
from collections import defaultdict
from unittest import mock

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality
from pytest import approx

import convexlin as cl
from convexlin.display.algebra.symbols import Symbols
from convexlin.duality.dualize.derivation import derivation_steps
from convexlin.duality.dualize.linear.form import Form
from convexlin.duality.dualize.linear.render import render
from convexlin.duality.program.affine_atoms import dense
from tests.duality.dualize.reader import read


def solved(problem):
    with warnings.catch_warnings(action="ignore"):  # not DPP, a slower backend, or a last digit lost
        try:
            problem.solve(solver=cp.CLARABEL)
        except cp.SolverError:
            problem.solve(solver=cp.SCS, eps=1e-8)
    return problem.solution.opt_val  # `value` evaluates the objective again, and can leave its domain


def check_dual(problem, optimum=None, *, tol=1e-5, twice=True):
    """Primal = dual = printed dual = dual of the dual, and the recovered point is optimal."""
    optimum = approx(solved(problem) if optimum is None else optimum, rel=tol, abs=tol)
    dual = cl.dualize(problem)
    assert type(dual.problem.objective) is not type(problem.objective)
    assert not {v.id for v in dual.problem.variables()} & {v.id for v in problem.variables()}
    assert solved(dual.problem) == optimum
    check_recovery(dual, optimum.expected, tol=300 * tol)
    check_printed(dual, optimum)
    if twice:
        assert solved(cl.dualize(dual.problem).problem) == optimum
    return dual


def check_recovery(dual, optimum, tol):
    """Some point within `tol` of the recovered one is optimal. Evaluating there could leave a domain."""
    primal, point = dual.primal, dual.recover().values()
    near = [
        cp.abs(x - value) <= tol * (1 + np.abs(value))
        for x, value in zip(primal.variables(), point, strict=True)
    ]
    assert solved(cp.Problem(primal.objective, [*primal.constraints, *near])) == approx(
        optimum, rel=tol / 30, abs=tol / 30
    )


def check_printed(dual, optimum):
    """The printed form has the same optimum: solved if it is DCP, else at the other form's solution."""
    printed = dual._textbook
    for page in (dual._typeset(), dual.derivation()):
        assert str(page) and page.latex()
    if printed.is_dcp():
        assert solved(printed) == optimum
    elif all(v.value is not None and np.abs(v.value).min() > 1e-5 for v in printed.variables()):
        assert printed.objective.value == approx(optimum.expected, rel=1e-3, abs=1e-3)


def printed_with_legend(shown):
    """A dual's or a problem's text and LaTeX, the problem that they stand for, and the legend's lines."""
    legends = []
    with mock.patch.object(Symbols, "forget_uses", lambda self: legends.append(_used(self))):
        page = cl.typeset(shown) if isinstance(shown, cp.Problem) else shown._typeset()
    return str(page), page.latex(), shown if isinstance(shown, cp.Problem) else shown._textbook, legends[-1]


def _used(symbols):
    used, symbols._used = symbols._used, {}
    return [symbols.entries[key] for key in used]


def place_inside(problem, rng):
    """Give the variables random values at which everything in the problem is finite."""
    sides = [
        problem.objective.expr,
        *(side for constraint in problem.constraints for side in constraint.args),
    ]
    for attempt in range(300):
        for variable in problem.variables():
            draw = rng.uniform(0.2, 1, variable.shape) * rng.choice(
                [0.03, 0.3, 3, -1, -9][: 2 + attempt // 9]
            )
            square = variable.ndim == 2 and variable.shape[0] == variable.shape[1]
            draw = draw + 2 * np.diag(draw.sum(axis=1)) if square else draw
            variable.save_value((draw + draw.T) / 2 if square and variable.is_symmetric() else draw)
        with np.errstate(all="ignore"):
            if all(np.isfinite(dense(side)).all() for side in sides):
                return True
    return False


def check_as_read(shown, change=lambda printed: printed):
    """The text and the LaTeX, read back, have the problem's objective and constraints at a random point."""
    text, latex, problem, legend = printed_with_legend(shown)
    if not place_inside(problem, np.random.default_rng(0)):
        return False
    implied = [constraint for variable in problem.variables() for constraint in variable.domain]
    expected = _residuals(map(_difference, [*problem.constraints, *implied]))
    for printed in (text, latex):
        sense, objective, constraints = read(change(printed), legend, latex=printed is latex)
        assert sense == type(problem.objective).__name__.lower()
        assert objective == approx(dense(problem.objective.expr).item(), rel=1e-4, abs=1e-5), printed
        found = _residuals(constraints)
        for kind in {*expected, *found}:
            assert found[kind] == approx(expected[kind], rel=1e-4, abs=1e-4), printed
    return True


def _difference(constraint):
    if isinstance(constraint, cp.SOC):
        bound, vectors = map(dense, constraint.args)
        return "≤", np.linalg.norm(vectors, axis=constraint.axis if bound.size > 1 else None) - bound.ravel()
    if isinstance(constraint, Equality | Inequality):
        return "=" if isinstance(constraint, Equality) else "≤", dense(constraint.expr)
    relation = {cp.NonNeg: "≥", cp.PSD: "⪰", cp.Zero: "="}.get(type(constraint), "∈")
    return relation, np.hstack([dense(side).ravel() for side in constraint.args])


def _residuals(differences):
    found = defaultdict(list)
    for relation, difference in differences:
        turned = np.abs(difference) if relation == "=" else -difference if relation == "≥" else difference
        found[relation.replace("≥", "≤")] += np.ravel(turned).tolist()
    return defaultdict(list, {relation: sorted(values) for relation, values in found.items()})


def formulas(text):
    """The rows before the legend, each on one line, without their notes."""
    rows = re.sub(r"\n +(?=[+−] )", " ", text.split("\nwhere")[0]).replace("subject to", "").splitlines()
    return [" ".join(re.sub(r"   \(.*\)$", "", row).split()) for row in rows]


def check_derivation(dual):
    """At the solution that the dual holds, g is the optimum, and the eliminations and KKT equations hold."""
    optimum, reduced = dual.problem.value, dual._reduced
    for variable, value in zip(dual.primal.variables(), dual.recover().values(), strict=True):
        variable.save_value(value)
    definitions = dual._solvable.definitions
    values = {m: dense(render(Form.of(m).substituted(definitions))) for m in definitions}
    for multiplier, value in values.items():
        multiplier.variable.save_value(value)
    steps = dict(derivation_steps(reduced, dual._printed))
    (g,), kkt = steps["Dual function"][""], steps["KKT conditions"]
    if all(variable.value is not None for variable in g.args[2].variables()):
        assert _inside(g.args[2]) == approx(optimum, rel=1e-4, abs=1e-4)
    pairs = [statement.args[0].args for statement in kkt["stationarity"]]
    pairs += [s.args[:2] for s in [*kkt["with"], *steps["Elimination"][""]] if s.text == "#0 = #1"]
    for left, right in (pair for pair in pairs if all(side.value is not None for side in pair)):
        assert dense(left) - dense(right) == approx(0, abs=2e-3 * (1 + np.abs(dense(left)).max()))


def _inside(expression):
    """The value, with a solver's −1e-12 on the edge of a domain taken as 0."""
    for variable in expression.variables():
        variable.save_value(np.where(np.abs(variable.value) < 1e-9, 1e-9, variable.value))
    return dense(expression).item()
