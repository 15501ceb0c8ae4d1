"""The sweep from the root of each expression to its leaves, carrying a weight.

It turns the Lagrangian into  linear part − Σ conjugates + Σ ⟨weight that reaches x, x⟩.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, combinations_with_replacement
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.vstack import Vstack
from cvxpy.atoms.elementwise.elementwise import Elementwise
from cvxpy.constraints import Inequality
from cvxpy.expressions.leaf import Leaf

from convexlin.cvxpy_internals import (
    QUADRATURE_CONES,
    conic_constraints,
    conic_form,
    given_name,
)
from convexlin.display.algebra.patterns import factors
from convexlin.display.loops.data import IndexedProblem, Place
from convexlin.display.loops.rolling import with_arguments
from convexlin.duality.atoms.cones import CONES, sides
from convexlin.duality.atoms.conjugate_rule import ConjugateRule
from convexlin.duality.atoms.table import look_up, rule_for, simpler_form, slack_form
from convexlin.duality.dualize.adjoints import ADJOINTS
from convexlin.duality.dualize.linear.form import Form, Multiplier
from convexlin.duality.dualize.linear.operators import symmetric_part
from convexlin.duality.dualize.linear.symmetry import is_symmetric
from convexlin.duality.dualize.loops import Loops
from convexlin.duality.dualize.open_bounds import has_open_piece, with_finite_bounds, zero_where_open
from convexlin.duality.dualize.squares import GATHERED, Square, as_square, to_gather
from convexlin.duality.dualize.writer import Writer
from convexlin.duality.problem.attributes import attribute_constraints, is_symmetric_variable
from convexlin.duality.problem.infinite_bounds import without_infinities
from convexlin.duality.problem.labels import (
    attribute_label,
    constraint_labels,
    variables_by_name,
)
from convexlin.duality.problem.support import UnsupportedProblem

Context = tuple[str, Place | None]  # where the sweep stood: a label, and a place in a loop


@dataclass(frozen=True, eq=False)
class Block:
    """An atom's conjugate or a constraint's dual cone, to be written as `write(out, source, *forms)`."""

    write: Callable[..., None]
    source: Any
    forms: tuple[Form, ...]
    rule: ConjugateRule | None = None  # for an atom, whose first form is its weight

    def written(self, out: Writer) -> None:
        out.names.beside(self.forms[-1])
        self.write(out, self.source, *(map(out.resolved, self.forms) if out.textbook else self.forms))


@dataclass(frozen=True, eq=False)
class Constrained:
    """A constraint, whose term in the Lagrangian is sign·Σ⟨multiplier, side⟩."""

    constraint: cp.Constraint
    multipliers: list[Form]
    sign: float
    of_conic_form: bool


class Sweep:
    def __init__(self) -> None:
        self.indexed: cp.Problem | None = None  # with symbols for the data of its loops, if it has any
        self.linear: list[Form] = []
        self.blocks: list[Block] = []
        self.multipliers: list[Multiplier] = []
        self.arrivals: dict[int, tuple[cp.Variable, list[Form]]] = {}
        self.constrained: list[Constrained] = []
        self.labelled: dict[str, list[Form]] = {}
        self.replaced: list[tuple[cp.Expression, cp.Expression]] = []  # atoms, and their conic forms
        self._place = "the objective"
        self._loops = Loops()
        # For each x whose squares are added up.
        self._squares: dict[int, list[tuple[Square, Form, Context]]] = {}
        # What a loop's members all hold.
        self._shared: dict[int, list[tuple[cp.Expression, Form, Context]]] = {}

    @staticmethod
    def over(problem: cp.Problem) -> Sweep:
        """The sweep of the Lagrangian, with minus the objective for a problem that maximises."""
        sweep, indexed = Sweep(), IndexedProblem(problem, may_turn=True)
        sweep.indexed, sweep._loops = None if indexed.problem is problem else indexed.problem, Loops(indexed)
        sweep.arrivals = {variable.id: (variable, []) for variable in problem.variables()}
        sweep._squares = {x: [] for x in sorted(to_gather(indexed.problem, indexed.outlines))}
        sweep._shared = {key: [] for key in indexed.shared}
        sign = 1.0 if isinstance(problem.objective, cp.Minimize) else -1.0
        sweep.propagate(indexed.problem.objective.expr, Form.ones(problem.objective.expr.shape) * sign)
        labels = constraint_labels(problem)
        for position, (label, constraint) in enumerate(zip(labels, indexed.problem.constraints, strict=True)):
            sweep._place = label
            with sweep._loops.inside(constraint):
                sweep.labelled[label] = [
                    -z if position in indexed.turned else z for z in sweep.constrain(constraint)
                ]
        for name, variable in variables_by_name(problem).items():
            for attribute, constraint in attribute_constraints(variable):
                label = attribute_label(name, attribute)
                sweep._place = label if given_name(variable) else f"the attribute {attribute}"
                with sweep._loops.inside(variable, attribute):
                    sweep.labelled[label] = sweep.constrain(constraint)
        sweep._propagate_shared()
        sweep._propagate_squares()
        sweep._loops.finish()
        sweep._loops = Loops()
        return sweep

    def _propagate_shared(self) -> None:
        """An atom that every member of a loop holds has one multiplier, under the sum of its weights."""
        while waiting := [key for key, uses in self._shared.items() if uses]:
            for key in waiting:
                uses = self._shared.pop(key)
                node, _, (self._place, _) = uses[0]
                self._place = self._place if len(uses) == 1 else f"the loop of {self._place}"
                self.propagate(node, Form.sum(node.shape, (weight for _, weight, _ in uses)))

    def _propagate_squares(self) -> None:
        for pieces in filter(None, self._squares.values()):
            squares, weights, contexts = zip(*pieces, strict=True)
            self._place, self._loops.current = "the Lagrangian", contexts[0][1]
            u = self._new(Multiplier(squares[0].x.shape, "atom", "slope of the quadratics in {}"))
            self.blocks.append(Block(GATHERED.conjugate, list(squares), (*weights, u), GATHERED))
            self.propagate(squares[0].x, u)
        self._squares = {}

    def propagate(self, node: cp.Expression, weight: Form) -> None:
        if self._loops.has(node):
            with self._loops.inside(node):
                return self._propagate(node, weight)
        return self._propagate(node, weight)

    def _propagate(self, node: cp.Expression, weight: Form) -> None:
        if not node.size:
            return
        context = self._place, self._loops.current
        if node.is_constant():
            self.linear.append(weight.inner(_without_variables(node)))
        elif isinstance(node, cp.Variable):
            self._arrive(node, weight)
        elif id(node) in self._shared and not node.is_affine():
            self._shared[id(node)].append((node, weight, context))
        elif adjoint := look_up(ADJOINTS, node):
            for argument, passed in adjoint(node, weight):
                self.propagate(argument, passed)
        elif has_open_piece(node):
            self._by_conic_form(node, weight)
        elif (simpler := simpler_form(node)) is not None:
            self.propagate(simpler, weight.reshape(simpler.shape))
        elif (
            self._squares
            and (square := as_square(node))
            and (x := self._loops.identity(square.x)) in self._squares
        ):
            self._squares[x].append((square, weight if node.is_atom_convex() else -weight, context))
        elif node.args and (with_slack := slack_form(node)):
            self._replace(node, weight, *with_slack)
        elif not self._by_rule(_on_symmetric_part(node), weight):
            self._by_conic_form(node, weight)

    def _arrive(self, variable: cp.Variable, weight: Form) -> None:
        if variable.id not in self.arrivals:  # it belongs to a conic form
            self.arrivals[variable.id] = variable, []
            for _, constraint in attribute_constraints(variable):
                self.constrain(constraint, of_conic_form=True)
        self.arrivals[variable.id][1].append(weight)

    def _by_rule(self, atom: Any, weight: Form) -> bool:
        if (rule := rule_for(atom)) is None:
            return False
        weight = weight if atom.is_atom_convex() else -weight
        if rule.applies and not rule.applies(atom, weight):
            return False
        multipliers, onward = [], []
        for position, argument in enumerate(rule.arguments_of(atom)):
            if argument.is_constant():
                continue
            shape = atom.shape if isinstance(atom, Elementwise) else argument.shape
            symmetric = rule.symmetric(atom) if rule.symmetric else _equals_its_transpose(atom, weight, shape)
            with self._loops.inside(argument if self._loops.has(argument) else atom):
                u = self._new(Multiplier(shape, "atom", f"slope of {rule.name} in {{}}", symmetric))
            slope = rule.slope(position)
            if not slope and not argument.is_affine():
                # The DCP rules vouch that the atom is monotone on this argument's range, so u keeps one sign.
                self.blocks.append(Block(CONES[Inequality].dual, None, (u,)))
                u = u if argument.is_convex() else -u
            multipliers.append(u)
            onward.append((argument, (u * (slope or 1)).sum_to(argument.shape)))
        self.blocks.append(Block(rule.conjugate, atom, (weight, *multipliers), rule))
        for argument, passed in onward:
            self.propagate(argument, passed)
        return True

    def _by_conic_form(self, atom: cp.Expression, weight: Form) -> None:
        try:
            form, constraints = conic_form(_known_symmetric(atom))
        except KeyError:
            raise UnsupportedProblem(f"problem uses {type(atom).__name__}, which has no conic form") from None
        self._replace(atom, weight, form, constraints)

    def _replace(
        self, atom: cp.Expression, weight: Form, form: cp.Expression, constraints: list[cp.Constraint]
    ) -> None:
        self.replaced.append((atom, form))
        self.propagate(form, weight)
        for constraint in constraints:
            self.constrain(constraint, of_conic_form=True)

    def constrain(self, constraint: cp.Constraint, *, of_conic_form: bool = False) -> list[Form]:
        if isinstance(constraint, QUADRATURE_CONES):
            return [
                z for part in conic_constraints(constraint) for z in self.constrain(part, of_conic_form=True)
            ]
        if (cone := look_up(CONES, constraint)) is None:
            raise UnsupportedProblem(
                f"problem has a {type(constraint).__name__} constraint, which has no rule"
            )
        constraint, binding = without_infinities(constraint)
        if not all(side.size for side in sides(constraint)) or (binding is not None and not binding.any()):
            return [Form(side.shape) for side in sides(constraint)]

        meaning = f"multiplier {'in a conic form in' if of_conic_form else 'of'} {{}}"
        symmetric = cone.kind == "semidefinite" or _bounds_symmetric_variable(constraint)
        if cone.kind == "semidefinite" and (sizes := _block_sizes(constraint.args[0])):
            own = multipliers = [self._in_blocks(sizes, f"block of the {meaning}")]
        elif binding is None:
            own = multipliers = [
                self._new(Multiplier(s.shape, cone.kind, meaning, symmetric)) for s in sides(constraint)
            ]
        else:
            own = [self._new(Multiplier((int(binding.sum()),), cone.kind, f"{meaning}, where finite"))]
            multipliers = [own[0].scatter(binding.shape, binding)]
        finite, open_rows = with_finite_bounds(constraint)
        dual_cone = cone.dual
        if open_rows is not None:
            dual_cone = partial(zero_where_open, open_rows if binding is None else open_rows[binding])
        self.blocks.append(Block(dual_cone, constraint, tuple(own)))
        self.constrained.append(Constrained(constraint, multipliers, cone.sign, of_conic_form))
        for side, multiplier in zip(sides(finite), multipliers, strict=True):
            self.propagate(side, multiplier * cone.sign)
        # A solver meets λ = 0 only to its tolerance, and ∞ times the rest would not be small.
        return multipliers if open_rows is None else [multipliers[0].times(1 - open_rows)]

    def _in_blocks(self, sizes: list[int], meaning: str) -> Form:
        """A symmetric matrix with a multiplier for each block, which the dual can name and solve for."""
        spans = [slice(stop - size, stop) for size, stop in zip(sizes, accumulate(sizes), strict=True)]
        shape, forms = (sum(sizes),) * 2, []
        for i, j in combinations_with_replacement(range(len(sizes)), 2):
            lengths = tuple(size for size in (sizes[i], sizes[j]) if size > 1)
            block = self._new(Multiplier(lengths, "block", meaning, symmetric=i == j and bool(lengths)))
            self._loops.number_block(self.multipliers[-1], i, j)
            forms.append(block.reshape((sizes[i], sizes[j])).scatter(shape, (spans[i], spans[j])))
            if i != j:
                mirrored = (
                    block.transpose((1, 0)) if len(lengths) == 2 else block.reshape((sizes[j], sizes[i]))
                )
                forms.append(mirrored.scatter(shape, (spans[j], spans[i])))
        return Form.sum(shape, forms)

    def _new(self, multiplier: Multiplier) -> Form:
        """The {} in its meaning is for the place, or for the places of its whole loop."""
        self._loops.enter(multiplier, self._place)
        self.multipliers.append(multiplier)
        return Form.of(multiplier)


def _block_sizes(matrix: cp.Expression) -> list[int]:
    """The sizes of the diagonal blocks, if the matrix is written as a square of a few blocks."""
    for term in matrix.args if isinstance(matrix, cp.AddExpression) else [matrix]:
        for grid in factors(term).arrays:
            if (
                isinstance(grid, Vstack)
                and grid.ndim == 2
                and all(isinstance(row, Hstack) and row.ndim == 2 for row in grid.args)
            ):
                sizes = [row.shape[0] for row in grid.args]
                square = all([block.shape[1] for block in row.args] == sizes for row in grid.args)
                return sizes if square and 1 < len(sizes) < 10 and min(sizes) > 0 else []
    return []


def _equals_its_transpose(atom: Any, weight: Form, shape: tuple[int, ...]) -> bool:
    """Whether the atom treats every entry of a symmetric matrix alike, so that its slope is symmetric too."""
    if len(shape) != 2 or not shape[0] == shape[1] > 1:
        return False
    alike = isinstance(atom, Elementwise) or getattr(atom, "axis", 0) is None
    return alike and weight.uniform() is not None and all(map(is_symmetric, atom.args))


def _known_symmetric(atom: Any) -> Any:
    """cvxpy's conic forms require symmetry of a matrix such as AXAᵀ, in which they do not see it."""
    if not isinstance(atom, cp.MatrixFrac) or atom.args[1].is_symmetric() or not is_symmetric(atom.args[1]):
        return atom
    return with_arguments(atom, [atom.args[0], cp.symmetric_wrap(atom.args[1])])


def _on_symmetric_part(atom: Any) -> Any:
    """cvxpy takes a `symmetric_wrap` on trust, and then bounds the eigenvalues of the symmetric part."""
    if not isinstance(atom, cp.lambda_max) or is_symmetric(X := atom.args[0]) or not X.is_symmetric():
        return atom
    return atom.copy([symmetric_part(X, X.shape)])


def _without_variables(constant: cp.Expression) -> cp.Expression:
    """cvxpy counts x⁰ as a constant, but the dual must not mention x."""
    if isinstance(constant, Leaf) or not (variables := constant.variables()):
        return constant
    return constant.tree_copy({id(variable): cp.Constant(np.ones(variable.shape)) for variable in variables})


def _bounds_symmetric_variable(constraint: cp.Constraint) -> bool:
    """Whether this is X ≥ c for a symmetric X, whose multiplier loses nothing by being symmetric too."""
    arrays = [side for side in constraint.args if side.size > 1]
    plain = isinstance(constraint, Inequality | cp.NonNeg) and len(arrays) == 1
    return plain and isinstance(arrays[0], cp.Variable) and is_symmetric_variable(arrays[0])
