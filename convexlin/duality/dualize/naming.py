"""Names for the dual's variables: the letters that books use, and none that the primal has."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

import cvxpy as cp

from convexlin.cvxpy_internals import given_name
from convexlin.display.algebra.names import symbol
from convexlin.display.algebra.patterns import is_signs
from convexlin.duality.dualize.linear import operators as op
from convexlin.duality.dualize.linear.form import Form, Multiplier

_LETTERS = {  # for vectors, and for matrices
    "classifier": (("alpha", "beta"), ("alpha", "beta")),
    "inequality": (("lambda", "mu", "eta"), ("Lambda", "Gamma", "Theta")),
    "equality": (("nu", "eta", "kappa"), ("N", "Xi", "Phi")),
    "semidefinite": (("Z", "Y", "S"), ("Z", "Y", "S")),
    "cone": (("z", "zeta", "omega"), ("Z", "Psi", "Omega")),
    "atom": (("u", "v", "theta"), ("U", "V", "Theta")),
}


class Names:
    def __init__(self, problem: cp.Problem) -> None:
        leaves = (*problem.variables(), *problem.parameters(), *problem.constants())
        self._taken = {symbol(name).text for name in set(map(given_name, leaves)) if name}
        self._next: dict[str, int] = {}

    def assign(
        self, multipliers: list[Multiplier], eliminated: Collection[Multiplier], equations: list[Form]
    ) -> None:
        """Survivors choose first. Several of one kind share a letter, and are numbered."""
        by_row = {
            term.base
            for form in equations
            for term in form.terms
            if _is_weighted_by_labels(term.operators) and isinstance(term.base, Multiplier)
        }
        survivors = [multiplier for multiplier in multipliers if multiplier not in eliminated]
        for batch in (survivors, [multiplier for multiplier in multipliers if multiplier in eliminated]):
            groups: dict[tuple[str, ...], list[Multiplier]] = defaultdict(list)
            for multiplier in batch:
                kind: str = "classifier" if multiplier in by_row else multiplier.kind
                if kind == "equality" and survivors == [multiplier] and not multiplier.shape:
                    kind = "inequality"  # a lone number is λ, as for an eigenvalue
                groups[_LETTERS[kind][len(multiplier.shape) > 1]].append(multiplier)
            for letters, members in groups.items():
                letter = next((c for c in letters if symbol(c).text not in self._taken), letters[0])
                for multiplier in members:
                    multiplier.christen(self._fresh(letter, numbered=len(members) > 1))

    def auxiliary(self, letter: str, shape: op.Shape) -> cp.Variable:
        """A variable that a rule needs besides its multipliers."""
        return cp.Variable(
            shape, name=self._fresh(letter.upper() if len(shape) > 1 else letter, numbered=False)
        )

    def _fresh(self, letter: str, numbered: bool) -> str:
        name = letter
        while (numbered and name == letter) or symbol(name).text in self._taken:
            self._next[letter] = self._next.get(letter, 0) + 1
            name = f"{letter}_{self._next[letter]}"
        self._taken |= {symbol(name).text, symbol(letter).text}
        return name


def _is_weighted_by_labels(operators: tuple[op.Operator, ...]) -> bool:
    if not operators or operators[0].function not in (op.times, op.inner):
        return False
    array = operators[0].data[0]
    return isinstance(array, cp.Constant) and is_signs(array.value)
