"""The class of the builders' problems."""

from typing import Any

from convexlin.cvxpy_internals import PortableProblem
from convexlin.display.problem import problem_latex, problem_text


class Problem(PortableProblem):
    """A cvxpy problem that prints as mathematics, in a terminal and in Jupyter."""

    def __str__(self) -> str:
        return problem_text(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_latex_(self) -> str:
        return f"$${problem_latex(self)}$$"
