"""Names for the dual's variables: the letters that books use, and none that the primal has."""

from __future__ import annotations

import string
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from itertools import chain, product

import cvxpy as cp
import numpy as np

from convexlin.cvxpy_internals import given_name
from convexlin.display.algebra.names import symbol
from convexlin.display.algebra.patterns import is_signs
from convexlin.display.loops.families import FEWEST, split_name
from convexlin.duality.dualize.linear import operators as op
from convexlin.duality.dualize.linear.form import Form, Multiplier
from convexlin.duality.program.affine_atoms import dense

_LETTERS = {  # for vectors, and for matrices
    "classifier": ("alpha beta", "alpha beta"),
    "inequality": ("lambda mu eta gamma", "Lambda Gamma Theta"),
    "equality": ("nu eta kappa pi", "N Xi Phi"),
    "semidefinite": ("Z Y S", "Z Y S"),
    "block": ("z zeta omega", "Z Y S"),
    "cone": ("z zeta omega", "Z Psi Omega"),
    "atom": ("u v theta", "U V Theta"),
}
_SPARE = ("sigma tau phi psi omega chi delta zeta rho xi", "Psi Omega Phi Delta Pi Xi Gamma Theta Lambda")


class Names:
    def __init__(self, problem: cp.Problem) -> None:
        leaves = (*problem.variables(), *problem.parameters(), *problem.constants())
        names = {name for name in map(given_name, leaves) if name}
        stems = {split[0] for split in map(split_name, names) if split}
        self._taken = {symbol(name).text for name in names | stems}
        self._next: dict[str, int] = {}
        self._beside: Multiplier | None = None
        self._stems: dict[Hashable, str] = {}

    def assign(
        self, multipliers: list[Multiplier], eliminated: Collection[Multiplier], equations: list[Form]
    ) -> None:
        """The eliminated ones choose last. A loop's multipliers share a letter, with the loop's index."""
        families: dict[Hashable, list[Multiplier]] = defaultdict(list)
        for multiplier in multipliers:
            families[multiplier.family or multiplier].append(multiplier)
        by_row = _weighted_by_labels(equations)
        remaining = [key for key, members in families.items() if any(m not in eliminated for m in members)]
        for batch in (
            remaining,
            [key for key, members in families.items() if all(m in eliminated for m in members)],
        ):
            singles: dict[tuple[str, bool], list[Multiplier]] = defaultdict(list)
            for key in batch:
                first = families[key][0]
                kind: str = "classifier" if key in by_row else first.kind
                if kind == "equality" and remaining == [first] and not first.shape:
                    kind = "inequality"  # a lone number is λ, as for an eigenvalue
                if not first.family:
                    singles[kind, len(first.shape) > 1].append(first)
                    continue
                letter = self._letter(kind, any(len(member.shape) > 1 for member in families[key]))
                for member in families[key]:
                    member.set_name(_indexed(letter, member.position))
            for role, members in singles.items():
                self._name_singles(role, members)

    def _name_singles(self, role: tuple[str, bool], members: list[Multiplier]) -> None:
        """They take the numbers of their data if they can. Else a few arrays take a letter each."""
        positions = {member.position for member in members}
        numbered = len(members) > 1 and len(positions) == len(members) and all(len(p) == 1 for p in positions)
        if len(members) == 1 or (not numbered and len(members) <= FEWEST and any(m.shape for m in members)):
            for member in members:
                member.set_name(self._letter(*role))
            return
        letter = self._letter(*role)
        for count, member in enumerate(members, 1):
            member.set_name(_indexed(letter, member.position if numbered else (count,)))

    def beside(self, form: Form) -> None:
        """The auxiliary variables that follow belong to this form's multiplier, and share its index."""
        self._beside = next(form.multipliers(), None)

    def auxiliary(self, letter: str, shape: op.Shape) -> cp.Variable:
        """A variable that a rule needs besides its multipliers."""
        letter = letter.upper() if len(shape) > 1 else letter
        if self._beside and self._beside.family:
            if (key := (self._beside.family, letter)) not in self._stems:
                self._stems[key] = self._letter("cone", len(shape) > 1, letter)
            letter = _indexed(self._stems[key], self._beside.position)
        name = letter
        while symbol(name).text in self._taken:
            self._next[letter] = self._next.get(letter, 0) + 1
            name = f"{letter}_{self._next[letter]}"
        self._taken.add(symbol(name).text)
        return cp.Variable(shape, name=name)

    def _letter(self, kind: str, matrix: bool, first: str = "") -> str:
        words: Iterator[str] = map("".join, product(string.ascii_lowercase, repeat=3))
        letters = chain(f"{first} {_LETTERS[kind][matrix]} {_SPARE[matrix]}".split(), words)
        letter = next(letter for letter in letters if symbol(letter).text not in self._taken)
        self._taken.add(symbol(letter).text)
        return letter


def _indexed(letter: str, position: tuple[int, ...]) -> str:
    return "_".join([letter, *map(str, position)])


def _weighted_by_labels(equations: list[Form]) -> set[Hashable]:
    """The multipliers, and the families of them, that the equations multiply by ±1."""
    found: set[Hashable] = set()
    factors: dict[Hashable, dict[Multiplier, cp.Expression]] = defaultdict(dict)
    for term in (term for form in equations for term in form.terms):
        if not isinstance(term.base, Multiplier):
            continue
        if term.base.family and term.scale.powers:
            factors[term.base.family].setdefault(term.base, term.scale.powers[0][0])
        elif term.operators and term.operators[0].function in (op.times, op.inner):
            array = term.operators[0].data[0]
            found |= {term.base} if isinstance(array, cp.Constant) and is_signs(array.value) else set()
    for family, labels in factors.items():
        if not any(label.parameters() for label in labels.values()):
            found |= {family} if is_signs(np.array([dense(y).item() for y in labels.values()])) else set()
    return found
