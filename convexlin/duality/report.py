"""What `verify` and `solve` return."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from convexlin.duality.certify.claims import Finding, Status
from convexlin.duality.printing.report import conflict_html, conflict_text, report_html, report_text
from convexlin.stored import Stored

if TYPE_CHECKING:
    import cvxpy as cp

    from convexlin.duality.proof.checker.statement import Evidence
    from convexlin.duality.proof.source import Source
    from convexlin.duality.sensitivity.deferred import Deferred

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Residual:
    """The largest relative residual of a constraint or variable, and the row that has it."""

    value: float
    row: tuple[int, ...]


@dataclass(frozen=True)
class ConstraintResiduals:
    primal_feasibility: Residual
    dual_feasibility: Residual
    complementary_slackness: Residual


@dataclass(frozen=True)
class KKT:
    """The four KKT residuals, each relative to the size of the terms it sums; inf where there is no point."""

    stationarity: float = math.inf
    primal_feasibility: float = math.inf
    dual_feasibility: float = math.inf
    complementary_slackness: float = math.inf
    constraints: Mapping[str, ConstraintResiduals] = field(default_factory=dict)
    variables: Mapping[str, Residual] = field(default_factory=dict)  # stationarity, by variable name


@dataclass(frozen=True, eq=False)
class Witness:
    """The evidence for a verdict other than "optimal".

    kind                   fields set
    "violated_constraint"  constraint, row, amount (the violation)
    "better_point"         point, amount (its objective value)
    "infeasibility"        multipliers (the Farkas ray), amount; for a hard margin, point["hulls_meet"]
    "direction"            direction, and point (a feasible start)
    "curve"                point, and curve (feasible points of ever better value), where no ray is known
    """

    kind: Literal["violated_constraint", "better_point", "infeasibility", "direction", "curve"]
    description: str
    constraint: str | None = None
    row: tuple[int, ...] | None = None
    amount: float | None = None
    point: Mapping[str, np.ndarray] = field(default_factory=dict)
    direction: Mapping[str, np.ndarray] = field(default_factory=dict)
    multipliers: Mapping[str, Any] = field(default_factory=dict)
    curve: tuple[Mapping[str, np.ndarray], ...] = ()


@dataclass(frozen=True)
class ConflictRow:
    """An affine row reads: `terms` (the first few of `term_count`), `relation`, `constant`."""

    label: str
    row: int | tuple[int, ...]
    weight: float  # in the sum that is the contradiction
    change: float  # the least of this row alone that removes the conflict; ±inf if none does, NaN if unknown
    has_constant_side: bool  # `change` is added to it; a cone, which has none, is loosened by that much
    terms: tuple[tuple[float, str], ...] = ()
    term_count: int = 0
    relation: str = ""
    constant: float = math.nan


class Conflict(dict[str, list[Any]]):
    """{label: indices of rows} that cannot all hold. Its weighted `rows` add up to 0 ≤ −`amount`.

    It is `irreducible` if the rest were shown to be feasible without any one row.
    """

    def __init__(self, rows: Sequence[ConflictRow], amount: float, irreducible: bool) -> None:
        self.rows, self.amount, self.irreducible = tuple(rows), float(amount), irreducible
        for row in rows:
            self.setdefault(row.label, []).append(row.row)

    @property
    def least_relaxation(self) -> ConflictRow | None:
        """The row with the smallest `change`."""
        known = (row for row in self.rows if math.isfinite(row.change))
        return min(known, key=lambda row: float(f"{abs(row.change):.7g}"), default=None)

    def __repr__(self) -> str:
        return conflict_text(self)

    def _repr_html_(self) -> str:
        return conflict_html(self)


@dataclass(frozen=True, eq=False, repr=False)
class Report(Stored):
    """A verdict on a point, with the evidence: `lower` ≤ optimum ≤ `upper`. `solve` and `verify` return it.

    Each field comes from a certificate that the checker accepted, or reads unknown: "unknown", None, an
    infinite bound or an empty mapping.

    Attributes
    ----------
    status : Status
        The verdict.
    message : str
        The verdict in words.
    sense : {"minimize", "maximize"}
        That of the problem.
    tol : float
        The relative tolerance of the verdict.
    value : float
        The objective at the point; the worst infinity where there is no point.
    lower, upper : float
        The bracket on the optimum.
    gap, relative_gap : float
        Its width, and that relative to the optimum.
    dual_value : float
        The best value of the Lagrange dual that was found.
    weak_duality : bool
        Whether the primal and dual values lie in the right order.
    strong_duality, slater : {"holds", "fails", "unknown"}
        Whether the dual has the same optimum, and whether Slater's condition is met.
    dual_attained : bool or None
        Whether optimal multipliers exist.
    kkt : object
        The relative residuals `stationarity`, `primal_feasibility`, `dual_feasibility` and
        `complementary_slackness`, with the worst row of each of its `constraints` and `variables`.
    multipliers : mapping
        By constraint label, with cvxpy's signs and shapes.
    shadow_prices : mapping
        By label, the optimum's rise per unit added to the constraint's constant side.
    multipliers_unique : bool or None
        Whether no other multipliers are optimal. This, the prices and the conflict are computed on first use.
    conflict : dict or None
        For an infeasible problem, {label: indices of rows} of one irreducible conflict.
    witness : object or None
        The evidence for a verdict other than "optimal": a `kind`, a `description`, and the violated
        `constraint`, better `point`, `direction`, `curve` or Farkas `multipliers`.
    proved : bool
        Whether the verdict holds in exact arithmetic.
    proof_note : str or None
        What was proved, or why nothing was.
    solver : str or None
        Which solver gave the point.

    Examples
    --------
    >>> import cvxpy as cp, convexlin as cl
    >>> x = cp.Variable(name="x")
    >>> problem = cp.Problem(cp.Minimize(x**2), [(x >= 1).set_label("floor")])
    >>> report = cl.solve(problem)
    >>> print(report.status, report.strong_duality, round(float(report.multipliers["floor"]), 6))
    optimal holds 2.0
    """

    status: Status
    message: str
    sense: Literal["minimize", "maximize"]
    tol: float
    value: float  # the objective at the point; the worst infinity where there is no point
    lower: float
    upper: float
    gap: float  # upper − lower
    relative_gap: float
    dual_value: float  # the best value of the Lagrange dual that was found
    weak_duality: bool
    strong_duality: Finding
    slater: Finding
    dual_attained: bool | None
    kkt: KKT
    multipliers: Mapping[str, Any]  # by constraint label, with cvxpy's signs and shapes
    shadow_prices: Mapping[str, np.ndarray]  # the optimum's rise per unit of each constraint's constant side
    witness: Witness | None = None
    proved: bool = False
    proof_note: str | None = None
    solver: str | None = None
    _source: Source | None = field(default=None, repr=False)
    _evidence: Evidence | None = field(default=None, repr=False)
    _deferred: Deferred | None = field(default=None, repr=False)

    @property
    def conflict(self) -> Conflict | None:
        """If infeasible, {label: indices of rows} of one irreducible conflict. Found on first use."""
        return self.deferred("conflict")

    @property
    def multipliers_unique(self) -> bool | None:
        """Whether no other multipliers are optimal, or None if that is not known. Decided on first use."""
        return self.deferred("unique")

    def deferred(self, name: Literal["conflict", "unique"], *, if_quick: bool = False) -> Any:
        """With `if_quick`, a field that would take long to compute reads "unexamined"."""
        applies = self.status == Status.INFEASIBLE if name == "conflict" else len(self.multipliers) > 0
        if self._deferred is None or not applies:
            return None
        return self._deferred.if_quick(name) if if_quick else self._deferred.get(name)

    def with_source(self, problem: cp.Problem, values: Mapping[str, Any] | None) -> Report:
        """The report, remembering its problem and its point (by variable name) for `save_certificate`."""
        from convexlin.duality.proof.source import Source  # a stored report loads without cvxpy

        source = Source(problem, values)
        if self._deferred is not None and self._deferred.source is None:
            self._deferred.source = source
        return replace(self, _source=source)

    def save_certificate(self, path: str | os.PathLike[str]) -> None:
        """Write the problem's data, the claim and exact evidence for it as JSON, for `convexlin check`.

        The verdict is proved now if it has not been, for the Parameter values and the point of this report.

        Parameters
        ----------
        path : str or path
            The file to write. One that exists is replaced, and only by a certificate that passes the check.

        Raises
        ------
        ValueError
            If there is no proof. The message says why.

        Examples
        --------
        >>> import cvxpy as cp, convexlin as cl
        >>> x = cp.Variable(name="x")
        >>> cl.solve(cp.Problem(cp.Minimize(x**2), [x >= 1])).save_certificate("certificate.json")
        """
        if self._source is None:
            raise ValueError(
                "This report does not hold its problem, as one stored by an older version does not. "
                "Solve or verify the problem again, and save the certificate of the new report."
            )
        from convexlin.duality.proof.save import save_certificate  # loads flint

        save_certificate(self, self._source, Path(path))

    def to_dict(self) -> dict[str, Any]:
        """The report as data that strict JSON accepts: infinities become "inf" and "-inf".

        Returns
        -------
        dict
            Each public field by name, and `format_version`.
        """
        deferred = {"conflict": self.conflict, "multipliers_unique": self.multipliers_unique}
        return {"format_version": FORMAT_VERSION, **plain(self), **plain(deferred)}

    def __repr__(self) -> str:
        return report_text(self)

    def _repr_html_(self) -> str:
        return report_html(self)


def plain(value: Any) -> Any:
    """Nested dataclasses, mappings and arrays as the types of strict JSON."""
    if is_dataclass(value):
        public = (entry.name for entry in fields(value) if not entry.name.startswith("_"))
        return {name: plain(getattr(value, name)) for name in public}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, complex):
        return {"real": plain(value.real), "imag": plain(value.imag)}
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value.value if isinstance(value, Status) else value
