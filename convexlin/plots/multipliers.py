"""What a multiplier means, for any cvxpy problem. Each picture leaves its values as they were."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import AutoLocator

from convexlin.cvxpy_internals import values_preserved
from convexlin.dispatch.solve import solve
from convexlin.display.palette import BLUE, INK, VERMILION
from convexlin.duality.lagrangian import lagrangian
from convexlin.duality.problem.labels import (
    constraints_by_label,
    variable_names,
)
from convexlin.duality.report import Report, Status
from convexlin.plots.style import axes, key, legend, literal
from convexlin.study.perturbation import perturbation as optima

STEPS = 41
MARK: dict[str, Any] = {"marker": "o", "color": INK, "linestyle": "none", "zorder": 4, "clip_on": False}


@dataclass(frozen=True, eq=False)
class Line:
    """A line through an optimal value: a scalar's own axis, or the multiples of an array."""

    unit: np.ndarray
    optimum: float
    ticks: np.ndarray

    @classmethod
    def through(cls, value: Any, *, signed: bool = True) -> Line:
        value = np.asarray(value, dtype=float)
        unit, centre = (np.ones_like(value), value.item()) if value.size == 1 else (value, 1.0)
        reach = abs(centre) if abs(centre) > 1e-9 else 1.0
        low = centre - reach if signed else 0.0
        return cls(unit, centre, np.linspace(low, centre + reach, STEPS))

    def title(self, name: str) -> str:
        return name + (" ÷ its optimal value" if self.unit.size > 1 else "")


def lagrangian_saddle(
    problem: cp.Problem, variable: str | None = None, label: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Contours of L over one variable and one constraint's multiplier, with the others at their optimum.

    Parameters
    ----------
    problem : cvxpy.Problem
        It is solved, and left as it was.
    variable, label : str, optional
        The variable's name and the constraint's label. The first of each is the default. An array is varied
        as a multiple of its optimal value.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that it drew on.

    Raises
    ------
    ValueError
        If a name is unknown, or the problem has no optimal point and multipliers.

    Examples
    --------
    >>> import cvxpy as cp, convexlin as cl
    >>> x = cp.Variable(name="x")
    >>> problem = cp.Problem(cp.Minimize(x**2), [(x >= 1).set_label("floor")])
    >>> ax = cl.plots.lagrangian_saddle(problem, "x", "floor")
    """
    with at_optimum(problem) as report:
        names = variable_names(problem)
        variable = chosen(variable, names, "variable")
        across = Line.through(problem.variables()[names.index(variable)].value)
        label, up = multiplier_line(problem, report, label)
        L = lagrangian(problem)
        ends = [
            [L({variable: x * across.unit}, {label: m * up.unit}) for x in across.ticks]
            for m in up.ticks[[0, -1]]
        ]
    with np.errstate(invalid="ignore"):  # L is affine in the multiplier, and infinite outside its domain
        surface = np.ma.masked_invalid(np.linspace(ends[0], ends[1], STEPS))

    ax = axes(ax)
    reach = np.abs(surface - report.value).max() or 1.0
    shares = np.linspace(-1, 1, 17)
    levels = report.value + reach * shares * np.abs(shares)  # closer near the saddle, where L is flat
    filled = ax.contourf(across.ticks, up.ticks, surface, levels, colors=diverging(len(levels) - 1))
    ax.figure.colorbar(filled, ax=ax, label=r"$L(x, \lambda)$", spacing="proportional", ticks=AutoLocator())
    best, worse = ("least", "raises") if report.sense == "minimize" else ("greatest", "lowers")
    ax.axhline(up.optimum, color=INK, linewidth=1, label=rf"with $\lambda^\ast$, $L$ is {best} at $x^\ast$")
    ax.axvline(across.optimum, color=INK, linewidth=1, linestyle="dashed")
    key(ax, rf"with $x^\ast$, no $\lambda$ {worse} $L$", linewidth=1, linestyle="dashed")
    ax.plot(across.optimum, up.optimum, label=rf"saddle point, $L = p^\ast = {report.value:.4g}$", **MARK)
    ax.set_xlabel(across.title("$x$" if variable == "x" else f"$x$: variable “{literal(variable)}”"))
    ax.set_ylabel(up.title(rf"$\lambda$: multiplier of “{literal(label)}”"))
    legend(ax, 2)
    return ax


def dual_function(problem: cp.Problem, label: str | None = None, *, ax: Axes | None = None) -> Axes:
    """g(λ) beside the optimum p*, as one constraint's multiplier varies and the others stay optimal.

    Parameters
    ----------
    problem : cvxpy.Problem
        It is solved, and left as it was.
    label : str, optional
        The constraint. By default the first.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that it drew on.

    Raises
    ------
    ValueError
        If the label is unknown, there is no optimal point, or g is infinite once that multiplier moves alone.

    Examples
    --------
    >>> import cvxpy as cp, convexlin as cl
    >>> x = cp.Variable(name="x")
    >>> problem = cp.Problem(cp.Minimize(x**2), [(x >= 1).set_label("floor")])
    >>> ax = cl.plots.dual_function(problem, "floor")
    """
    with at_optimum(problem) as report:
        label, line = multiplier_line(problem, report, label)
        g = lagrangian(problem).dual_function
        values = np.ma.masked_invalid([g({label: tick * line.unit}) for tick in line.ticks])
        best = g()
    if values.count() < 2:
        raise ValueError(
            f"The dual function is infinite as soon as the multiplier of {label!r} moves alone, because an "
            "equation of the dual ties it down (see convexlin.dualize). Use plots.perturbation instead."
        )

    ax = axes(ax)
    side = "a lower" if report.sense == "minimize" else "an upper"
    ax.axhline(
        report.value, color=VERMILION, linestyle="dashed", label=rf"optimum, $p^\ast = {report.value:.4g}$"
    )
    ax.fill_between(line.ticks, values, report.value, color=BLUE, alpha=0.08, linewidth=0)
    ax.plot(line.ticks, values, color=BLUE, linewidth=2, label=rf"$g(\lambda)$: every value is {side} bound")
    ax.plot(line.optimum, best, label=r"$\lambda^\ast$, where the gap closes", **MARK)
    ax.set_xlabel(line.title(rf"$\lambda$: multiplier of “{literal(label)}”"))
    ax.set_ylabel("objective")
    ax.margins(y=0.12)
    legend(ax, 2)
    return ax


def perturbation(
    problem: cp.Problem, label: str, shifts: Any, *, row: Any = None, ax: Axes | None = None
) -> Axes:
    """The optimum p*(u) as a constraint's constant side rises by u, with its tangents at 0.

    Parameters
    ----------
    problem, label, shifts, row
        As for `convexlin.perturbation`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that it drew on.

    Raises
    ------
    ValueError
        If no equality or inequality has the label, or a shift is not finite.

    Examples
    --------
    >>> import cvxpy as cp, convexlin as cl
    >>> x = cp.Variable(name="x")
    >>> problem = cp.Problem(cp.Minimize(x**2), [(x >= 1).set_label("floor")])
    >>> ax = cl.plots.perturbation(problem, "floor", [-2, -1, 0, 1])
    """
    found = optima(problem, label, np.sort(np.atleast_1d(shifts)), row=row)
    shifts = found.shifts

    ax = axes(ax)
    ax.plot(
        shifts,
        np.ma.masked_invalid(found.values),
        ".-",
        color=BLUE,
        linewidth=2,
        label=r"optimum $p^\ast(u)$",
    )
    tangents = [(shifts, found.slope, "dashed", "tangent: its slope, ${}$, is the shadow price")]
    if found.has_kink:
        low, high = min(shifts[0], 0), max(shifts[-1], 0)  # each runs on past the kink, so that it shows
        tangents = [
            (np.array([low, high / 2]), found.slope_down, "dotted", "slope for a unit less, ${}$"),
            (
                np.array([low / 2, high]),
                found.slope,
                "dashed",
                "slope for a unit more, ${}$: the shadow price",
            ),
        ]
    for reach, slope, style, name in tangents:
        if np.isfinite(slope):
            ax.plot(
                reach,
                found.optimum + slope * reach,
                color=VERMILION,
                linestyle=style,
                label=name.format(f"{slope:.4g}"),
            )
    ax.plot(0, found.optimum, label="the problem as given", **MARK)
    for infinity, height, marker, sign in ((np.inf, 0.98, "^", "+"), (-np.inf, 0.02, "v", "-")):
        if len(where := shifts[found.values == infinity]):
            ax.margins(y=0.15)  # so that the edge is not read as a finite value
            edge, name = ax.get_xaxis_transform(), rf"$p^\ast(u) = {sign}\infty$"
            ax.plot(where, np.full(len(where), height), marker, color=BLUE, transform=edge, label=name)
    ax.set(xlabel=f"$u$: rise in the constant side of “{literal(label)}”", ylabel="objective")
    legend(ax, 2)
    return ax


@contextmanager
def at_optimum(problem: cp.Problem) -> Iterator[Report]:
    """For the length of the block, the problem holds its optimal point and multipliers."""
    with values_preserved(problem):
        report = solve(cp.Problem(problem.objective, problem.constraints))
        if (
            report.status != Status.OPTIMAL
            or report.strong_duality != "holds"
            or report.dual_attained is False
        ):
            raise ValueError(
                f"problem has no optimal point and multipliers to draw. {report.status}: {report.message}"
            )
        yield report


def multiplier_line(problem: cp.Problem, report: Report, label: str | None) -> tuple[str, Line]:
    constraints = constraints_by_label(problem)
    label = chosen(label, [name for name, c in constraints.items() if len(c.dual_variables) == 1], "label")
    signed = isinstance(constraints[label], cp.constraints.Equality | cp.Zero)
    return label, Line.through(report.multipliers[label], signed=signed)


def chosen(name: str | None, names: list[str], argument: str) -> str:
    if not names:
        raise ValueError("problem needs a variable, and an equality or inequality constraint.")
    if name is not None and name not in names:
        raise ValueError(f"{argument} must be one of {names}, got {name!r}.")
    return name or names[0]


def diverging(count: int) -> np.ndarray:
    return colormaps["RdBu_r"](np.linspace(0.15, 0.85, count))
