"""Leaves that are one symbol with an index: A_1, A_2, …, or the numbers that a loop took from an array."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.wraps import Wrap
from cvxpy.expressions.leaf import Leaf
from scipy import sparse

from convexlin.cvxpy_internals import given_name, parts

FEWEST = 3  # two like things are no loop

Position = tuple[int, ...]


@dataclass(eq=False)
class Family:
    stem: str | None = None  # None leaves the letter to the printer
    leaves: dict[Position, Leaf] = field(default_factory=dict)


class Member(NamedTuple):
    family: Family
    position: Position


class Placeholder(cp.Variable):
    """Stands for a function's argument, and is explained in place."""

    def __init__(self, shape: tuple[int, ...], position: int) -> None:
        super().__init__(shape)
        self.position = position


def split_name(name: str) -> tuple[str, Position] | None:
    """The stem and the index of a name such as x_1, x1, x[1, 2] or x_{1}."""
    found = re.fullmatch(r"(.*?[^\W\d_])[_ ]?[\[({]?([0-9]{1,9}(?:[_,] ?[0-9]{1,9})*)[\])}]?", name)
    return (found[1], tuple(map(int, re.findall("[0-9]+", found[2])))) if found else None


def datum(constant: cp.Constant, token: int, position: Position) -> cp.Constant:
    """A copy that counts as a symbol, whatever number it holds. Those with one token are a family.

    It goes into the dual that is solved and stored, so it stays a plain Constant with plain data on it.
    """
    marked = cp.Constant(constant.value)
    vars(marked)["member"] = token, position
    return marked


def is_bare_data(node: Any) -> bool:
    """Whether this is a constant known only by its value."""
    return isinstance(node, cp.Constant) and not given_name(node) and "member" not in vars(node)


def leaves(roots: Iterable[Any]) -> Iterator[tuple[Leaf, Any]]:
    """Each leaf once, from left to right, with the first atom or constraint that holds it."""
    seen: set[int] = set()
    pending = [(root, None) for root in roots][::-1]
    while pending:
        node, parent = pending.pop()
        if id(node) not in seen:
            seen.add(id(node))
            if isinstance(node, Leaf):
                yield node, parent
            else:
                holder = parent if isinstance(node, Wrap) else node
                pending += [(part, holder) for part in (node if isinstance(node, list) else parts(node))][
                    ::-1
                ]


class Families:
    """Which leaves are members of a family, and which constants are the same."""

    def __init__(self) -> None:
        self._members: dict[int, Member] = {}
        self._named: dict[tuple[str, int], Family] = {}
        self._marked: dict[int, Family] = defaultdict(Family)
        self._clashing: set[Family] = set()
        self._arrays: dict[Hashable, list[cp.Constant]] = defaultdict(list)
        self._first: dict[int, tuple[Leaf, Leaf]] = {}

    def include(self, leaf: Leaf) -> None:
        self.member(leaf)  # which notes a `datum` in its family
        if (name := given_name(leaf)) and (split := split_name(name)):
            stem, position = split
            family = self._named.setdefault((stem, len(position)), Family(stem))
            if self.first(family.leaves.setdefault(position, leaf)) is not self.first(leaf):
                self._clashing.add(family)
            self._members[id(self.first(leaf))] = Member(family, position)

    def enrol(self, members: list[Leaf], stem: str | None, width: int) -> None:
        """Number these leaves, which have no names or all the same. With a `width`, by row and column."""
        family = Family(stem, {divmod(k, width) if width else (k,): leaf for k, leaf in enumerate(members)})
        self._members |= {id(leaf): Member(family, position) for position, leaf in family.leaves.items()}

    def member(self, leaf: Leaf) -> Member | None:
        if "member" in vars(leaf):
            token, position = vars(leaf)["member"]
            self._marked[token].leaves.setdefault(position, leaf)
            return Member(self._marked[token], position)
        found = self._members.get(id(self.first(leaf))) if self._members else None
        return found if found and found.family not in self._clashing else None

    def first(self, leaf: Leaf) -> Leaf:
        """The first constant seen with this name and value. Any other leaf is itself."""
        if not isinstance(leaf, cp.Constant) or "member" in vars(leaf):
            return leaf
        if id(leaf) not in self._first:
            alike = self._arrays[given_name(leaf), digest(leaf.value)]
            found = next((other for other in alike if same_array(other.value, leaf.value)), None)
            alike += [leaf] if found is None else []
            self._first[id(leaf)] = leaf, leaf if found is None else found  # the leaf keeps its id taken
        return self._first[id(leaf)][1]


def digest(value: Any) -> Hashable:
    """Equal for equal arrays, and cheap for a large one."""
    if sparse.issparse(value):
        return value.shape, value.count_nonzero()
    return value.shape, hash((value.flat[:: 1 + value.size // 4096] + 0.0).tobytes())


def same_array(first: Any, second: Any) -> bool:
    if sparse.issparse(first) or sparse.issparse(second):
        return sparse.issparse(first) == sparse.issparse(second) and not (first != second).count_nonzero()
    return first is second or np.array_equal(first, second)
