"""One symbol for each variable, parameter and array, and the legend that explains them."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.atoms.affine.wraps import Wrap
from cvxpy.atoms.quad_form import QuadForm
from cvxpy.expressions.leaf import Leaf
from scipy import sparse

from convexlin.cvxpy_internals import given_name
from convexlin.display.algebra.names import symbol, words
from convexlin.display.algebra.notation import SUPERSCRIPTS, Math, abridged, fill, joined, transposed
from convexlin.display.algebra.patterns import is_difference, is_signs

_UNWRITTEN = ("diag", "sparsity", "boolean", "integer")  # attributes that no constraint spells out

Row = tuple[Math, Math]  # a symbol with its space, and what it is


@dataclass(frozen=True)
class _Entry:
    symbol: Math
    space: Math
    meaning: str
    leaf: Leaf | None = None  # kept alive, so that its id stays its own


class Symbols:
    """Users' names where there are any, and free letters otherwise. Equal arrays share a letter."""

    def __init__(self, problem: cp.Problem, meanings: Mapping[int, str] | None = None) -> None:
        """`meanings` describe, by `id()`, variables that are not the problem's own."""
        self._meanings = meanings or {}
        self._sources: dict[int, tuple[str, Any]] = {}  # where each leaf first appears, and under which atom
        self._reserved: set[str] = set()
        self._classifier = False
        self._survey(problem.objective, None, "the objective")
        for position, constraint in enumerate(problem.constraints):
            self._survey(constraint, None, constraint.label or f"constraint {position}")
        self._entries: dict[Hashable, _Entry] = {}
        self._placeholders: dict[int, tuple[cp.Variable, Math]] = {}
        self._spare: list[Math] = []
        self._taken: set[str] = set()
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(2))
        self._used: dict[Hashable, None] = {}

    def _survey(self, node: Any, parent: Any, place: str) -> None:
        if not isinstance(node, Leaf):
            for part in node if isinstance(node, list) else node.args:
                self._survey(part, parent if isinstance(node, Wrap) else node, place)
        elif id(node) not in self._sources:
            self._sources[id(node)] = place, parent
            if name := given_name(node):
                self._reserved.add(symbol(name).text)
            elif isinstance(node, cp.Constant) and isinstance(parent, cp.multiply):
                self._classifier |= is_signs(node.value)

    def of(self, leaf: Leaf) -> Math:
        name = given_name(leaf)
        if id(leaf) in self._placeholders:
            return self._placeholders[id(leaf)][1]
        if not isinstance(leaf, cp.Constant):
            key: Hashable = id(leaf)  # cvxpy's own ids can repeat after unpickling
        else:
            key = name, _fingerprint(leaf.value)
            if key not in self._entries and not name and leaf.ndim == 2:
                mirror = name, _fingerprint(leaf.value.T)
                if mirror in self._entries:
                    return transposed(self._use(mirror))
        if key not in self._entries:
            letters, meaning = self._role(leaf, name)
            chosen = self._free(name, reserved=False) if name else self._letter(letters)
            if name and chosen.text.strip("“”") != name and key not in self._meanings:
                meaning += f" {name}"
            self._entries[key] = _Entry(chosen, _space(leaf), meaning, leaf)
        return self._use(key)

    def placeholder(self, position: int, shape: tuple[int, ...]) -> cp.Variable:
        """A variable to stand for a function's argument. It is explained in place, not in the legend."""
        while len(self._spare) <= position:
            self._spare.append(self._letter("zstr"))
        variable = cp.Variable(shape)
        self._placeholders[id(variable)] = variable, self._spare[position]
        return variable

    def of_indices(self, indices: Any) -> Math:
        """A letter for a list of indices or a mask."""
        key = "indices", _fingerprint(np.asarray(indices))
        if key not in self._entries:
            size = np.count_nonzero(indices) if np.asarray(indices).dtype == bool else np.size(indices)
            self._entries[key] = _Entry(self._letter("JKL"), Math("", ""), f"{size} indices")
        return self._use(key)

    def legend(self) -> list[Row]:
        """A row for the symbols used since the last legend; those of one size and meaning share it."""
        groups: dict[tuple[Math, str], list[Math]] = defaultdict(list)
        for key in self._used:
            entry = self._entries[key]
            groups[entry.space, entry.meaning].append(entry.symbol)
        self._used = {}
        rows = [
            (fill("#0#1", "#0#1", _listed(members), space), words(meaning))
            for (space, meaning), members in groups.items()
        ]
        return sorted(rows, key=lambda row: row[1].text.startswith(("data", "parameter")))

    def _use(self, key: Hashable) -> Math:
        self._used[key] = None
        return self._entries[key].symbol

    def _role(self, leaf: Leaf, name: str | None) -> tuple[str, str]:
        """The letters that books use for such a leaf, and its description."""
        place, parent = self._sources.get(id(leaf), ("", None))
        if isinstance(leaf, cp.Variable):
            letters = ("bts", "wxs", "WXY") if self._classifier else ("tsr", "xys", "XYW")
            kinds = [kind for kind in _UNWRITTEN if leaf.attributes[kind]]
            default = ", ".join(["variable" if place else "auxiliary variable", *kinds])
            return letters[min(leaf.ndim, 2)], self._meanings.get(id(leaf), default)
        if isinstance(leaf, cp.Parameter):
            return "γθρ" if leaf.ndim < 2 else "ΘΓΦ", "parameter"
        if name:
            return "", "data"
        if is_difference(leaf.value):
            return "D", "first differences"
        meaning = f"data in {place}" if place else "data made for the dual"
        if self._classifier and is_signs(leaf.value):
            return "y", meaning
        if isinstance(parent, QuadForm):
            return "PQR", meaning
        if leaf.ndim > 1:
            return "EFG" if not place else "XAB" if self._classifier else "ABGHFMN", meaning
        if isinstance(parent, MulExpression):
            return "cqa" if place == "the objective" else "afg", meaning
        return "bhdg", meaning

    def _letter(self, letters: str) -> Math:
        free = (c for c in letters if c not in self._taken and c not in self._reserved)
        return self._free(next(free, letters[0]), reserved=True)

    def _free(self, name: str, reserved: bool) -> Math:
        """The name's symbol, numbered if something else has it (or, with `reserved`, will have it)."""
        candidates = map(symbol, chain([name], (f"{name}_{k}" for k in self._numbers[name])))
        chosen = next(
            c for c in candidates if c.text not in self._taken and not (reserved and c.text in self._reserved)
        )
        self._taken.add(chosen.text)
        return chosen


def _listed(members: list[Math]) -> Math:
    return joined(abridged(members, lambda member: member, 8))


def _fingerprint(value: Any) -> Hashable:
    if sparse.issparse(value):
        entries = sparse.coo_array(value, copy=True)
        entries.sum_duplicates()
        return value.shape, _fingerprint(entries.data), _fingerprint(np.array(entries.coords))
    return np.shape(value), hashlib.sha1(np.ascontiguousarray(value).data, usedforsecurity=False).digest()


def _space(leaf: Leaf) -> Math:
    """What follows the symbol in a legend, such as ∈ ℝⁿ."""
    if leaf.ndim == 2 and any(leaf.attributes[kind] for kind in ("symmetric", "PSD", "NSD")):
        text, latex, sizes = "𝕊", "S", str(leaf.shape[0])
    else:
        text, latex = ("ℂ", "C") if leaf.is_complex() else ("ℝ", "R")
        sizes = "×".join(map(str, leaf.shape))
    power = "^{" + sizes.replace("×", r" \times ") + "}" if sizes else ""
    return Math(f" ∈ {text}{sizes.translate(SUPERSCRIPTS)}", rf" \in \mathbb{{{latex}}}{power}")
