"""The sweep from a user's expression tree to a `Program`.

cvxpy's own compilation is not used, because a verdict must hold for what the user wrote.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.atoms.affine.promote import Promote

from convexlin.cvxpy_internals import conic_form
from convexlin.duality.atoms.piecewise import Max
from convexlin.duality.problem.attributes import attribute_constraints, is_symmetric_variable
from convexlin.duality.problem.infinite_bounds import EXTREMA
from convexlin.duality.problem.labels import attribute_label, constraint_labels, variable_names
from convexlin.duality.problem.support import UnsupportedProblem, require_supported
from convexlin.duality.program.affine import Affine, Array
from convexlin.duality.program.affine_atoms import AFFINE_ATOMS, Lower, dense, positions
from convexlin.duality.program.assembly import Assembly, Reshaped
from convexlin.duality.program.constraints import CONSTRAINTS, Lowered
from convexlin.duality.program.convex_atoms import CONVEX_ATOMS, equivalent
from convexlin.duality.program.epigraphs import EPIGRAPHS, domain
from convexlin.duality.program.program import Program

LONG = 50_000  # entries
MANY_COPIES = 100  # from which a broadcast sum is worth a column of its own


@dataclass(frozen=True)
class Placed:
    """Where a variable's entries are in z. An entry that `diag` or `sparsity` holds at zero is not `free`."""

    variable: cp.Variable
    columns: Array
    free: Array

    def rows(self) -> Affine:
        return Affine.pick(self.columns.ravel(), 1.0 * self.free.ravel())

    def read(self, z: Array) -> Array:
        return np.where(self.free, z[self.columns], 0.0)


def sense_of(problem: cp.Problem) -> float:
    return 1.0 if isinstance(problem.objective, cp.Minimize) else -1.0


def lower_problem(problem: cp.Problem, earlier: Lowering | None) -> tuple[Lowering, Program, Array]:
    """With the program, and which of its rows are hidden."""
    if earlier is not None and earlier.is_of(problem):
        with suppress(Reshaped):
            earlier.refresh()
            return earlier, *earlier.finish(earlier.lower(problem.objective.expr).scaled(sense_of(problem)))
    require_supported(problem)
    lowering = Lowering(problem)
    for name, variable in zip(lowering.names, problem.variables(), strict=True):
        lowering.declare(variable, name)
    objective = lowering.lower(problem.objective.expr).scaled(sense_of(problem))
    for label, constraint in zip(lowering.labels, problem.constraints, strict=True):
        lowering.constrain(constraint, label)
    finished = lowering.finish(objective)
    lowering.release()
    return lowering, *finished


class Lowering:
    def __init__(self, problem: cp.Problem) -> None:
        self._roots = [problem.objective, *problem.constraints]
        self.names, self.labels = variable_names(problem), constraint_labels(problem)
        self.assembly = Assembly()
        self.placed: dict[int, Placed] = {}
        self.constraints: list[tuple[str, cp.Constraint | None, Lowered]] = []
        self.opaque: list[tuple[cp.Expression, Array]] = []  # atoms without a rule, and their columns
        self.by_conic_form: list[cp.Expression] = []  # all such atoms, each after those inside it
        self.has_hidden_columns = False
        self._lowered: dict[int, tuple[Any, Affine]] = {}  # the node is kept so that its id stays taken
        self._sources: list[cp.Constraint] = []  # of `constraints`, the implied ones too
        self._long: list[int] = []  # the ids of long affine nodes, which can be lowered again at any time

    def is_of(self, problem: cp.Problem) -> bool:
        same_roots = [*map(id, self._roots)] == [*map(id, [problem.objective, *problem.constraints])]
        return same_roots and (self.names, self.labels) == (
            variable_names(problem),
            constraint_labels(problem),
        )

    def finish(self, objective: Affine) -> tuple[Program, Array]:
        owners = np.zeros(self.assembly.width, int)
        for position, group in enumerate([*self.placed.values(), *self.assembly.lifts]):
            owners[group.columns] = position  # type: ignore[attr-defined]
        return self.assembly.finish(objective, owners)

    def release(self) -> None:
        """Drop the long intermediate results, which together are larger than a data matrix of 50 columns."""
        if self._long:
            self.assembly.release(self._varying)
        while self._long:
            self._lowered.pop(self._long.pop(), None)

    @cached_property
    def _varying(self) -> dict[int, Any]:
        """The nodes and constraints with a Parameter, by id."""
        known: dict[int, bool] = {}
        nodes = [*(node for node, _ in self._lowered.values()), *self._sources]
        return {id(node): node for node in nodes if _has_parameter(node, known)}

    def refresh(self) -> None:
        """Lower again whatever holds a Parameter. Raises `Reshaped`, and is then spoilt, if that won't do."""
        if self.by_conic_form:  # these hide expressions, and evaluate some
            raise Reshaped
        varying = self._varying
        self.assembly.vacate(varying)
        for key in varying:
            self._lowered.pop(key, None)
        for position, source in enumerate(self._sources):
            if id(source) in varying:
                self.constraints[position] = *self.constraints[position][:2], self._constrained(source)

    def declare(self, variable: cp.Variable, name: str) -> None:
        placed = self.placed[variable.id] = self._place(variable)
        self._keep(variable, placed.rows(), True)
        for attribute, constraint in attribute_constraints(variable):
            self.constrain(constraint, attribute_label(name, attribute), implied=True)

    def _place(self, variable: cp.Variable) -> Placed:
        attributes, places = variable.attributes, positions(variable.shape)
        free = np.ones(variable.shape, bool)
        if attributes["diag"]:
            free = np.broadcast_to(np.eye(variable.shape[-1], dtype=bool), variable.shape)
        elif variable.sparse_idx is not None:
            free = np.zeros(variable.shape, bool)
            free[variable.sparse_idx] = True
        elif is_symmetric_variable(variable):
            places = np.minimum(places, np.swapaxes(places, -1, -2))
        else:
            return Placed(variable, self.assembly.columns(variable.size)[places], free)
        distinct = np.unique(places[free])
        columns = self.assembly.columns(len(distinct))
        return Placed(variable, columns[np.searchsorted(distinct, places).clip(max=len(distinct) - 1)], free)

    def constrain(self, constraint: cp.Constraint, label: str, *, implied: bool = False) -> None:
        lowered = self._constrained(constraint)
        if not self.assembly.hidden:
            self.constraints.append((label, None if implied else constraint, lowered))
            self._sources.append(constraint)

    def _constrained(self, constraint: cp.Constraint) -> Lowered:
        if (handler := _handler(CONSTRAINTS, constraint)) is None:
            raise _approximated(type(constraint).__name__)
        outer, self.assembly.owner = self.assembly.owner, id(constraint)
        lowered = handler(constraint, self.lower, self.assembly)
        self.assembly.owner = outer
        return lowered

    def lower(self, root: cp.Expression) -> Affine:
        """Arguments go first, from an explicit stack, so that depth costs no recursion."""
        pending = [(root, equivalent(root), False)]
        while pending:
            node, form, ready = pending.pop()
            if id(node) in self._lowered:
                continue
            if form.is_constant():
                self._keep(node, Affine.constant(dense(form).ravel()), True)
            elif isinstance(form, cp.Variable):
                self._declare_hidden(form)
            elif ready:
                outer, self.assembly.owner = self.assembly.owner, id(node)
                rows, self.assembly.owner = self._atom(form), outer
                self._keep(node, rows, form is node and not self.assembly.owns(id(node)))
            else:
                pending.append((node, form, True))
                below = (
                    part for part in form.args if isinstance(part, cp.Expression) and not part.is_constant()
                )
                pending += [(part, equivalent(part), False) for part in below]
        return self._lowered[id(root)][1]

    def _keep(self, node: cp.Expression, rows: Affine, adds_nothing: bool) -> None:
        self._lowered[id(node)] = node, rows
        is_long = rows.size >= LONG or any(len(part.rows) >= LONG for part in rows.parts)
        if is_long and adds_nothing and _is_repeatable(node):
            self._long.append(id(node))

    def _declare_hidden(self, variable: cp.Variable) -> None:
        if variable.id in self.placed:  # a copy of a variable is the same variable
            self._keep(variable, self.placed[variable.id].rows(), True)
        else:
            self.declare(variable, variable.name())

    def _atom(self, atom: Any) -> Affine:
        if isinstance(atom, EXTREMA) and _has_idle_piece(atom, self.lower):
            result = None
        elif isinstance(atom, Promote) and atom.size >= MANY_COPIES and not (own := atom.args[0]).is_affine():
            sign, rows = 1.0 if own.is_convex() else -1.0, self.lower(own)
            if len(rows.entries.rows) > 2:  # a sum, as in ‖w‖₁, gets one column: the largest of one number
                rows = self.assembly.apply(Max(), rows.scaled(sign)).scaled(sign)
            result = rows.take(np.zeros(atom.size, int))
        elif (handler := _handler(AFFINE_ATOMS, atom)) is not None:
            result = handler(atom, self.lower)
        elif (handler := _handler(CONVEX_ATOMS, atom)) is not None:
            result = handler(atom, self.lower, self.assembly)
        elif (handler := _handler(EPIGRAPHS, atom)) is not None:
            result = handler(atom, self.lower, self.assembly)
            for constraint in domain(atom) if result is not None else ():
                self.constrain(constraint, f"domain of {type(atom).__name__}", implied=True)
        else:
            result = None
        if result is None:
            result = self._by_conic_form(atom)
            self.by_conic_form.append(atom)
        return result

    def _by_conic_form(self, atom: Any) -> Affine:
        name = type(atom).__name__
        if getattr(atom, "quad_approx", None):
            raise _approximated(name)
        try:
            form, constraints = conic_form(atom)
        except KeyError:
            raise UnsupportedProblem(f"problem uses {name}, which has no rule and no conic form") from None
        if all(v.id in self.placed for part in (form, *constraints) for v in part.variables()):
            for position, constraint in enumerate(constraints):
                self.constrain(constraint, f"{name} {position}", implied=True)
            return self.lower(form)
        was_hidden, known = self.assembly.hidden, len(self.placed)
        if not was_hidden:
            for constraint in _own_domain(atom):
                self.constrain(constraint, f"domain of {name}", implied=True)
        value = form
        if not isinstance(form, cp.Variable):
            value = cp.Variable(atom.shape)
            constraints = [*constraints, form <= value if atom.is_convex() else value <= form]
        self.assembly.hidden = True
        result = self.lower(value)
        for constraint in constraints:
            self.constrain(constraint, name)
        self.assembly.hidden = was_hidden
        self.has_hidden_columns |= len(self.placed) > known + 1
        if not was_hidden:
            self.opaque.append((atom, self.placed[value.id].columns))
        return result


def _is_repeatable(node: Any) -> bool:
    """It has no conic form, and makes no `Data`, with which solvers keep what they derive from it."""
    if node.is_constant() or isinstance(node, cp.Variable):
        return True
    return bool(_handler(AFFINE_ATOMS, node)) and type(node) not in (cp.cumsum, MulExpression)


def _has_parameter(node: Any, known: dict[int, bool]) -> bool:
    """Some are not among the arguments, such as the M of `huber` and the α of a power cone."""
    if not node.args:
        return isinstance(node, cp.Parameter)
    if id(node) not in known:
        known[id(node)] = False
        beside = (value for value in vars(node).values() if isinstance(value, cp.Expression))
        known[id(node)] = any(_has_parameter(part, known) for part in (*node.args, *beside))
    return known[id(node)]


def _has_idle_piece(atom: Any, lower: Lower) -> bool:
    """Whether a piece is infinite though the extremum is not. Its conic form then takes the atom's place."""
    offsets = [lower(part).offset.reshape(part.shape) for part in atom.args]
    return any(np.isinf(offset).any() for offset in offsets) and np.isfinite(atom.numeric(offsets)).all()


def _approximated(name: str) -> UnsupportedProblem:
    return UnsupportedProblem(
        f"problem uses {name}, which cvxpy approximates by quadrature, so no point can be checked; "
        "`dualize` gives the dual of the approximation"
    )


def _handler(table: Mapping[type, Any], node: Any) -> Any:
    return next((table[kind] for kind in type(node).__mro__ if kind in table), None)


def _own_domain(atom: Any) -> list[cp.Constraint]:
    """`domain` lists the atom's own constraints, then those of its arguments."""
    if not all(isinstance(argument, cp.Expression) for argument in atom.args):
        return []
    domain = atom.domain
    own = domain[: len(domain) - sum(len(argument.domain) for argument in atom.args)]
    return [constraint for constraint in own if constraint.is_dcp()]
