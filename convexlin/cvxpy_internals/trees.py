"""Walking and rewriting expression trees, with the parts that `args` hides."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import cvxpy as cp
from cvxpy.atoms.perspective import PerspectiveAtom
from cvxpy.atoms.suppfunc import SuppFuncAtom
from cvxpy.transforms.partial_optimize import PartialProblem


def parts(node: Any) -> list[Any]:
    """The expressions and constraints directly inside a node, those that `args` hides included."""
    if isinstance(node, PartialProblem):
        return [node.args[0].objective.expr, *node.args[0].constraints]
    if isinstance(node, PerspectiveAtom):
        return [*node.args, node.f]
    if isinstance(node, SuppFuncAtom):
        return [*node.args, *node._parent.constraints]
    return node.args


def rewritten(root: Any, rule: Callable[[Any], Any]) -> Any:
    """The tree with each outermost node replaced for which `rule` does not give None.

    A subtree that holds no such node is shared, and a node that occurs twice is replaced once. What
    `partial_optimize` holds is left alone.
    """
    done: dict[int, Any] = {}

    def visit(node: Any) -> Any:
        if id(node) not in done:
            if (new := rule(node)) is None:
                below = [] if isinstance(node, PartialProblem) else node.args
                new = with_new_arguments(node, [visit(argument) for argument in below])
            done[id(node)] = new
        return done[id(node)]

    return visit(root)


def with_new_arguments(node: Any, arguments: list[Any]) -> Any:
    return node if all(map(operator.is_, arguments, node.args)) else node.copy(arguments)


def hidden_variables(node: Any) -> set[int]:
    """The ids of those that a `partial_optimize` minimises over. cvxpy counts them among the node's own."""
    own = node.variables() if isinstance(node, PartialProblem) else []
    hidden = {v.id for v in own} - {v.id for v in getattr(node, "dont_opt_vars", ())}
    return hidden.union(*map(hidden_variables, parts(node)))


def free_variables(node: Any) -> list[cp.Variable]:
    hidden = hidden_variables(node)
    return [variable for variable in node.variables() if variable.id not in hidden]


def is_called_by_cvxpy() -> bool:
    """Whether cvxpy called the caller. Its sums and constraints print their parts by `str`, not by `name`."""
    return str(sys._getframe(2).f_globals.get("__name__")).startswith("cvxpy.")


def replacing(nodes: Mapping[int, Any]) -> Callable[[Any], Any]:
    """The rule for `rewritten` that looks each node up by its `id()`."""
    return lambda node: nodes.get(id(node))


def subtrees(node: Any) -> Iterator[Any]:
    """The node and all below it, with repeats."""
    yield node
    for part in parts(node):
        yield from subtrees(part)
