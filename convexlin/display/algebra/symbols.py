"""One symbol for each variable, parameter and array, and the legend that explains them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, permutations
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.atoms.quad_form import QuadForm
from cvxpy.expressions.leaf import Leaf

from convexlin.cvxpy_internals import given_name
from convexlin.display.algebra.names import symbol, words
from convexlin.display.algebra.notation import (
    DOTS,
    SUPERSCRIPTS,
    Math,
    abridged,
    fill,
    joined,
    subscripted,
    transposed,
)
from convexlin.display.algebra.patterns import (
    identity_multiple,
    is_difference,
    is_matmul,
    is_placement,
    is_signs,
)
from convexlin.display.loops.families import (
    FEWEST,
    Family,
    Member,
    Placeholder,
    digest,
    leaves,
    same_array,
    split_name,
)
from convexlin.display.loops.indices import Row as Position
from convexlin.display.loops.outlines import Outlines, families_of, label_stem

_UNWRITTEN = ("diag", "sparsity", "boolean", "integer")  # attributes that no constraint spells out
_NOTHING = Math("", "")
LONGEST_LIST = 8

Row = tuple[Math, Math]  # a symbol with its space, and what it is


@dataclass(frozen=True, eq=False)
class Meaning:
    """A line of the legend. The `value` is a leaf, a leaf and an axis, a table or a set of indices."""

    symbol: Math
    space: Math
    description: str
    value: Any
    member: Member | None = None


class Symbols:
    """Users' names where there are any, and free letters otherwise. Equal arrays share a letter."""

    def __init__(
        self, problem: cp.Problem, meanings: Mapping[int, str] | None = None, also: Sequence[Any] = ()
    ) -> None:
        """`meanings` describe, by `id()`, variables that are not the problem's own. `also` may hold them."""
        self._meanings = meanings or {}
        roots = [problem.objective, *problem.constraints]
        self._families = families_of([*roots, *also])
        self.outlines = Outlines(self._families, self._meanings)
        self.entries: dict[Hashable, Meaning] = {}
        self._sources: dict[int, tuple[str, Any]] = {}  # where each leaf first appears, and under which atom
        self._reserved: set[str] = set()
        self._stems: set[str] = set()  # of the names that have a subscript
        self._classifier = False
        places = ["the objective", *(c.label or f"constraint {k}" for k, c in enumerate(problem.constraints))]
        for root, place in zip([*roots, list(also)], [*places, ""], strict=True):
            self._survey(root, place)
        self._matrices: dict[Hashable, list[cp.Constant]] = defaultdict(list)
        self._letters: dict[Hashable, Math] = {}  # of families and of what is explained in place
        self._taken: set[str] = set()
        self._indices: set[str] = set()
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(2))
        self._used: dict[Hashable, None] = {}

    def _survey(self, root: Any, place: str) -> None:
        for leaf, parent in leaves([root]):
            if id(leaf) in self._sources:
                continue
            self._sources[id(leaf)] = place, parent
            if name := given_name(leaf):
                self._reserved.add(symbol(name).text)
                stem = (split_name(name) or name.rpartition("_"))[0]
                self._stems |= {symbol(stem).text} if stem else set()
            elif isinstance(parent, cp.multiply) and not self._classifier:
                self._classifier = self._is_labels(leaf)

    def _is_labels(self, leaf: Leaf) -> bool:
        if not isinstance(leaf, cp.Constant) or not (member := self._families.member(leaf)):
            return isinstance(leaf, cp.Constant) and is_signs(leaf.value)
        first = next(iter(member.family.leaves.values())) is leaf and not leaf.shape
        return first and is_signs(np.array([each.value for each in member.family.leaves.values()]))

    def of(self, leaf: Leaf) -> Math:
        if isinstance(leaf, Placeholder):
            return self.local(("argument", leaf.position), "zstr")
        key = id(self._families.first(leaf))  # cvxpy's own ids can repeat after unpickling
        if key in self.entries:
            return self._use(key)
        name, member = given_name(leaf), self._families.member(leaf)
        if member and (len(member.family.leaves) >= FEWEST or not name):
            chosen = subscripted(
                self.of_family(member.family), [Math(str(k), str(k)) for k in member.position]
            )
            first = next(iter(member.family.leaves.values())) if not name else leaf
            self.entries[key] = Meaning(chosen, _space(leaf), self._role(first, many=True)[1], leaf, member)
            return self._use(key)
        if not name and isinstance(leaf, cp.Constant) and leaf.ndim == 2:
            for other in self._matrices[digest(leaf.value.T)]:
                if same_array(other.value, leaf.value.T):
                    return transposed(self.of(other))
            self._matrices[digest(leaf.value)].append(leaf)
        letters, description = self._role(leaf)
        chosen = self._free(name, reserved=False) if name else self._letter(letters)
        if name and chosen.text.strip("“”") != name and key not in self._meanings:
            description += f" {name}"
        self.entries[key] = Meaning(chosen, _space(leaf), description, leaf)
        return self._use(key)

    def of_family(self, family: Family) -> Math:
        if family not in self._letters:
            first = next(iter(family.leaves.values()))
            if not family.stem:
                self._letters[family] = self._letter(self._role(first, many=True)[0])
            else:
                own = family.stem != given_name(first)  # the members' names have the index already
                self._letters[family] = (
                    symbol(family.stem) if own else self._free(family.stem, reserved=False)
                )
        return self._letters[family]

    def of_all(self, variables: Sequence[Leaf]) -> list[Math]:
        """A symbol for each, or one letter for all the members of a family."""
        members = [self._families.member(variable) for variable in variables]
        shown = [self.of(variable) for variable in variables]
        return list(
            dict.fromkeys(
                self.of_family(m.family) if m else own for m, own in zip(members, shown, strict=True)
            )
        )

    def is_multiplier(self, leaf: Any) -> bool:
        return id(leaf) in self._meanings

    def names_a_vector(self, family: Family) -> bool:
        """Whether the family's letter alone is free to stand for all its members."""
        return self.of_family(family).text not in self._reserved

    def of_slices(self, leaf: Leaf, axis: int, claim: bool, place: str) -> Math | None:
        """The x of xᵢ for row or column i of X, if a letter is free. Only an index in a loop `claim`s one."""
        key: tuple[Hashable, int] = id(self._families.first(leaf)), axis
        if identity_multiple(leaf) == 1:
            if (key := ("unit", leaf.shape[0])) not in self.entries:
                self._letters[key] = self._letter("efg")
                letter = self.index_letter("", ())
                shown = subscripted(self._letters[key], [Math(letter, letter)])
                self.entries[key] = Meaning(shown, _real_space(leaf.shape[:1]), "unit vector", (leaf, axis))
            self._use(key)
            return self._letters[key]
        if key not in self.entries:
            whole = self.of(leaf)
            small = symbol(whole.text.lower()) if leaf.ndim == 2 and len(whole.text) == 1 else whole
            if not self._is_free(small.text) or not small.bare or small.wordy:
                small = whole
            twice = any((key[0], other) in self.entries for other in range(leaf.ndim))
            if not claim or not small.bare or (small is whole and twice) or leaf.shape[axis] == leaf.size:
                return None
            self._taken.add(small.text)
            what = ("row", "column")[axis] if leaf.ndim == 2 else f"slice along axis {axis} at"
            letter = self.index_letter(place[0] if place[0] in self._indices else "", ())
            space = _real_space(leaf.shape[:axis] + leaf.shape[axis + 1 :])
            shown = subscripted(small, [Math(letter, letter)])
            self.entries[key] = Meaning(shown, space, f"{what} {letter} of {whole.text}", (leaf, axis))
            self._letters[key] = small
        self.of(leaf)
        self._use(key)
        return self._letters[key]

    def local(self, key: Hashable, letters: str, beside_stems: bool = False) -> Math:
        """A letter that is explained in place, not in the legend."""
        if key not in self._letters:
            unused = (c for c in letters if beside_stems and c not in self._taken and c not in self._reserved)
            self._letters[key] = (
                self._free(c, reserved=False) if (c := next(unused, "")) else self._letter(letters)
            )
        return self._letters[key]

    def index_letter(self, preferred: str, bound: Sequence[str]) -> str:
        unbound = [letter for letter in preferred + "ijklmnprsth" if letter not in bound]
        letter = next((c for c in unbound if c in self._indices or self._is_free(c)), unbound[0])
        self._indices.add(letter)
        return letter

    def of_indices(self, indices: Any) -> Math:
        """A letter for an array of indices or a mask."""
        array = np.asarray(indices)
        size = np.count_nonzero(array) if array.dtype == bool else "×".join(map(str, array.shape))
        return self._other(("indices", array.shape, array.tobytes()), "JKL", f"{size} indices", array)

    def of_table(self, entries: Sequence[tuple[Position, Any]]) -> Math:
        """A letter for an index, or a list of them, that depends on other indices."""
        values = [value for _, value in entries]
        letters, what = ("JKL", "lists of indices") if isinstance(values[0], tuple) else ("pqκ", "indices")
        return self._other(
            ("table", entries), letters, f"{len(values)} {what}{_spelled(values)}", dict(entries)
        )

    def of_set(self, rows: Sequence[Position], outer: Sequence[Position]) -> tuple[Math, Sequence[int]]:
        """A set and an order of its indices, such that these are its members within the `outer` rows."""
        wanted, starts, width = set(rows), set(outer), len(rows[0])
        for key, known in self.entries.items():
            if isinstance(known.value, frozenset) and len(next(iter(known.value))) == width:
                for order in permutations(range(width)):
                    moved = (tuple(row[order.index(k)] for k in range(width)) for row in known.value)
                    if {row for row in moved if row[: len(outer[0])] in starts} == wanted:
                        return self._use(key), order
        listed = sorted(row if width > 1 else row[0] for row in wanted)
        what = f"{len(wanted)} {'indices' if width == 1 else 'pairs of indices' if width == 2 else 'tuples'}"
        members = frozenset(wanted)
        return self._other(members, "STV" if width == 1 else "EFG", what + _spelled(listed), members), range(
            width
        )

    def _other(self, key: Hashable, letters: str, description: str, value: Any) -> Math:
        if key not in self.entries:
            self.entries[key] = Meaning(self._letter(letters), _NOTHING, description, value)
        return self._use(key)

    def forget_uses(self) -> None:
        self._used = {}

    def legend(self) -> list[Row]:
        """A row for the symbols used since the last legend; those of one size and meaning share it."""
        lists: dict[Hashable, list[Meaning]] = defaultdict(list)
        for key in self._used:
            entry = self.entries[key]
            lists[(entry.member.family, entry.description) if entry.member else key].append(entry)
        self.forget_uses()
        groups: dict[tuple[Math, str], list[Math]] = defaultdict(list)
        for entries in lists.values():
            spaces = {entry.space for entry in entries}
            if len(spaces) > 1 and len(entries) <= FEWEST:
                for entry in entries:
                    groups[entry.space, entry.description].append(entry.symbol)
                continue
            groups[spaces.pop() if len(spaces) == 1 else _NOTHING, entries[0].description].append(
                self._listed(entries)
            )
        rows = [
            (
                fill("#0#1", "#0#1", joined(abridged(members, lambda m: m, LONGEST_LIST)), space),
                words(description),
            )
            for (space, description), members in groups.items()
        ]
        return sorted(
            rows,
            key=lambda row: not row[1].text.startswith(("multiplier", "slope", "variable", "aux", "block")),
        )

    def _listed(self, entries: list[Meaning]) -> Math:
        """x₀, …, x₉ for members that follow one another, and xᵢⱼ for any other family."""
        members = sorted(
            ((e.member, e.symbol) for e in entries if e.member), key=lambda pair: pair[0].position
        )
        if len(members) <= FEWEST:
            return joined([shown for _, shown in members] or [entries[0].symbol])
        (first, low), (last, high) = members[0], members[-1]
        if len(first.position) == 1 and last.position[0] - first.position[0] == len(members) - 1:
            return joined([low, DOTS, high])
        letters: list[str] = []
        for _ in first.position:
            letters.append(self.index_letter("", letters))
        return subscripted(self.of_family(first.family), [Math(letter, letter) for letter in letters])

    def _use(self, key: Hashable) -> Math:
        self._used[key] = None
        return self.entries[key].symbol

    def _role(self, leaf: Leaf, many: bool = False) -> tuple[str, str]:
        """The letters that books use for such a leaf, or for `many` like it, and its description."""
        place, parent = self._sources.get(id(leaf), ("", None))
        if isinstance(leaf, cp.Variable):
            letters = ("bts", "wξs", "WXY") if self._classifier else ("tsr", "xys", "XYW")
            kinds = [kind for kind in _UNWRITTEN if leaf.attributes[kind]]
            default = ", ".join(["variable" if place else "auxiliary variable", *kinds])
            letters = ("ξxs" if self._classifier else "xys", "xus", "XYW") if many else letters
            return letters[min(leaf.ndim, 2)], self._meanings.get(id(leaf), default)
        if isinstance(leaf, cp.Parameter):
            return "γθρ" if leaf.ndim < 2 else "ΘΓΦ", "parameter"
        if given_name(leaf):
            return "", "data"
        if is_difference(leaf.value):
            return "D", "first differences"
        if not place and is_placement(leaf.value):
            return "EFG", "puts entries back where the primal took them, with 0 elsewhere"
        if many and place not in ("", "the objective"):
            place = f"the loop of {place}" if place.startswith("constraint ") else label_stem(place)
        description = f"data in {place}" if place else "data made for the dual"
        if self._classifier and (self._is_labels(leaf) if many else is_signs(leaf.value)):
            return "y", description
        if isinstance(parent, QuadForm):
            return "PQR", description
        if leaf.ndim > 1:
            return "EFG" if not place else "XAB" if self._classifier else "ABGHFMN", description
        if many and leaf.shape and is_matmul(parent):
            return "xa" if self._classifier else "acfg", description
        if isinstance(parent, MulExpression):
            return "cqa" if place == "the objective" else "afg", description
        return "bhdg", description

    def _is_free(self, text: str) -> bool:
        return not any(text in used for used in (self._taken, self._reserved, self._stems, self._indices))

    def _letter(self, letters: str) -> Math:
        return self._free(next(filter(self._is_free, letters), letters[0]), reserved=True)

    def _free(self, name: str, reserved: bool) -> Math:
        """The name's symbol, numbered if something else has it (or, with `reserved`, will have it)."""
        chosen = symbol(name)
        if chosen.text in self._taken or (reserved and not self._is_free(chosen.text)):
            number = str(next(self._numbers[chosen.text]))  # above, since a subscript picks an entry
            text = f"{chosen.text}⁽{number.translate(SUPERSCRIPTS)}⁾"
            latex = f"{{{chosen.latex}^{{({number})}}}}"
            return replace(chosen, text=text, latex=latex)
        self._taken.add(chosen.text)
        return replace(chosen, bare=chosen.bare and chosen.text not in self._stems)


def _spelled(values: Sequence[Any]) -> str:
    text = ", ".join(map(str, values))
    return f": {text}" if len(text) <= 60 else ""


def _space(leaf: Leaf) -> Math:
    """What follows the symbol in a legend, such as ∈ ℝⁿ."""
    if leaf.ndim == 2 and any(leaf.attributes[kind] for kind in ("symmetric", "PSD", "NSD")):
        return _real_space(leaf.shape[:1], "𝕊", "S")
    return _real_space(leaf.shape, *(("ℂ", "C") if leaf.is_complex() else ("ℝ", "R")))


def _real_space(shape: tuple[int, ...], text: str = "ℝ", latex: str = "R") -> Math:
    sizes = "×".join(map(str, shape))
    power = "^{" + sizes.replace("×", r" \times ") + "}" if sizes else ""
    return Math(f" ∈ {text}{sizes.translate(SUPERSCRIPTS)}", rf" \in \mathbb{{{latex}}}{power}")
