"""Expressions with each loop as one node: the member that is printed, with indices for its integers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cvxpy as cp
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.wraps import Wrap
from cvxpy.expressions.leaf import Leaf

from convexlin.display.loops.families import Family
from convexlin.display.loops.indices import Affine, Index, Loop, Scope, Subscript
from convexlin.display.loops.outlines import Outlines, is_opaque, subscripts

Key = Subscript | tuple[Affine, Affine, int] | None  # one index or a set; a slice; the whole axis


class StandIn(AffAtom):
    """A node that only the printer reads. It has the shape and the curvature of its argument."""

    def __init__(self, like: cp.Expression) -> None:
        self.args, self._shape = [like], like.shape

    shape_from_args = Wrap.shape_from_args
    numeric = Wrap.numeric
    is_incr = Wrap.is_incr
    is_decr = Wrap.is_decr


class Entry(StandIn):
    """The member of a family at these subscripts."""

    def __init__(self, members: Sequence[Leaf], family: Family, position: Sequence[Subscript]) -> None:
        super().__init__(members[0])
        self.members, self.family, self.position = members, family, position


class Part(StandIn):
    """`whole[key]`."""

    def __init__(self, like: cp.Expression, whole: cp.Expression, key: Sequence[Key]) -> None:
        super().__init__(like)
        self.whole, self.key = whole, key


class Each(StandIn):
    """Its argument for each value of the loop's indices: terms of a sum, parts of a stack, or constraints."""

    def __init__(self, body: Any, loop: Loop) -> None:
        self.args, self._shape = [body], body.shape if isinstance(body, cp.Expression) else ()
        self.loop = loop


class Roller:
    def __init__(self, outlines: Outlines) -> None:
        self._outlines = outlines
        self._alone: dict[int, Any] = {}
        self._horizons: set[int] = set()
        self.sliced: set[tuple[int, int]] = set()  # (id of an array, an axis that a loop runs along)

    def rolled(self, node: Any) -> Any:
        if isinstance(node, Leaf | StandIn) or varies(node) or is_opaque(node):
            return node
        if id(node) not in self._alone:
            result = self._template([node], Scope())
            self._alone[id(node)] = self._alone[id(result)] = result, node  # kept alive, for their ids
        return self._alone[id(node)][0]

    def is_time(self, index: Index) -> bool:
        """Whether the index ends where a recurrence does."""
        return any(abs(index.last - horizon) <= 1 for horizon in self._horizons)

    def _common(self, nodes: Sequence[Any], scope: Scope) -> Any:
        if len({self._outlines.of(node).identity for node in nodes}) == 1:
            return self.rolled(nodes[0])
        if not isinstance(nodes[0], Leaf):
            return as_is(self._template(nodes, scope))
        members = list(filter(None, map(self._outlines.families.member, nodes)))
        if not members:  # one number, in arrays of different lengths
            return nodes[0]
        columns = zip(*(member.position for member in members), strict=True)
        return as_is(Entry(nodes, members[0].family, [scope.subscript(column) for column in columns]))

    def _template(self, nodes: Sequence[Any], scope: Scope) -> Any:
        arguments = []
        for places, loop in self._outlines.slots(nodes, scope):
            members = [nodes[parent].args[position] for parent, position in places]
            body = self._common(members, loop.scope if loop else scope)
            arguments.append(Each(body, loop) if loop else body)
            self._horizons |= {index.last for index in (loop.indices if loop else ()) if index.recurrent}
        if subscripts(nodes[0]):
            columns = list(zip(*map(subscripts, nodes), strict=True))
            self.sliced |= {(id(arguments[0]), axis) for axis, c in enumerate(columns) if len(set(c)) > 1}
            return Part(nodes[0], arguments[0], [_key(column, scope) for column in columns])
        return with_arguments(nodes[0], arguments)


def with_arguments(node: Any, arguments: list[Any]) -> Any:
    """A copy with other arguments, which cvxpy does not get to check."""
    copy = object.__new__(type(node))
    vars(copy).update(vars(node), args=arguments)
    return copy


def rebuilt(node: Any, arguments: list[Any]) -> Any:
    """The node with arguments that are equal to its own."""
    if all(new is old for new, old in zip(arguments, node.args, strict=True)):
        return node
    if not isinstance(node, cp.Constraint):
        return with_arguments(node, arguments)  # it is equal to the node, so what cvxpy cached still holds
    return node.copy(arguments).set_label(node.label)


def as_is(template: Any) -> Any:
    """Mark a node as holding the indices of a loop around it, and so as rolled already."""
    template.varies = True
    return template


def varies(node: Any) -> bool:
    """Whether the node depends on the index of a loop around it."""
    return getattr(node, "varies", False)


def _key(column: Sequence[Any], scope: Scope) -> Key:
    if column[0] is None:
        return None
    if isinstance(column[0], int):
        return scope.subscript(column)
    if all(isinstance(part, range) and part.step == column[0].step and part.stop >= 0 for part in column):
        start = scope.affine([part.start for part in column])
        stop = scope.affine([part.stop for part in column])
        if start and stop:
            return start, stop, column[0].step
    return scope.table([tuple(part) for part in column])
