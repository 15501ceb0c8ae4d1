"""Points and multipliers from Clarabel, whose iterates lie strictly inside their cones."""

from __future__ import annotations

from typing import Any, NamedTuple

import clarabel
import numpy as np
from scipy import sparse

from convexlin.duality.proof.checker.cones import side, triangle
from convexlin.duality.proof.checker.exact import OUT_OF_RANGE, Unprovable
from convexlin.duality.proof.checker.statement import Block
from convexlin.duality.proof.prover.numeric import Numeric, matrix_of

TOLERANCE = 1e-14  # more than it can reach, so it stops when it makes no more progress
LARGEST_SIDE = 60  # each iteration factors a dense matrix with a row for each entry of the triangle
# Of the way to the boundary, in each attempt. Long steps lose feasibility at the end; short ones can stall.
STEPS = (0.8, 0.6, 0.95)
LEVEL = 1e-3  # how far from the optimum, relatively, an interior point may lie


class Answer(NamedTuple):
    status: str
    x: np.ndarray
    y: np.ndarray


class Conic:
    """The problem in Clarabel's cones, scaled to the sizes near a point if one is given."""

    def __init__(self, numeric: Numeric, near: np.ndarray | None) -> None:
        sizes, self.units = (np.ones(len(numeric.b)), np.ones(numeric.width))
        if near is not None:
            sizes, self.units = numeric.sizes(near)
        forms = [_form(block, sizes[at]) for block, at in zip(numeric.blocks, numeric.places, strict=True)]
        self.cones = [cone for cone, _, _ in forms]
        forward, self.back = (
            sparse.block_diag([*(f[k] for f in forms), np.zeros((0, 0))], "csr") for k in (1, 2)
        )
        self.A, self.b = forward @ numeric.A @ sparse.diags_array(self.units), forward @ numeric.b
        self.c = numeric.c * self.units
        self.cost_scale = 1.0 if near is None else float(np.abs(self.c).max(initial=0.0)) or 1.0
        self.c /= self.cost_scale

    def optimum(self, step: float = STEPS[0]) -> Answer:
        status, x, z = _solve(self.c, self.A, self.b, self.cones, step)
        return Answer(status, x * self.units, self.back.T @ z * self.cost_scale)

    def primal_interior(self, x: np.ndarray) -> np.ndarray:
        """With no objective the iterates stay deep inside; the added row keeps their cost near that of x."""
        x, cones = x / self.units, [*self.cones, clarabel.NonnegativeConeT(1)]
        level = self.c @ x + self._margin(x)
        A, b = sparse.vstack([self.A, -self.c[None]]), np.append(self.b, level)
        return _solve(0 * self.c, A, b, cones)[1] * self.units

    def dual_interior(self, x: np.ndarray) -> np.ndarray:
        """The same for the multipliers: this problem's dual asks only for a value near the cost of x."""
        level = self.c @ (x / self.units) - self._margin(x / self.units)
        A = sparse.block_array([[self.A, self.b[:, None]], [None, np.ones((1, 1))]])
        cones = [*self.cones, clarabel.NonnegativeConeT(1)]
        z = _solve(np.append(self.c, -level), A, np.zeros(A.shape[0]), cones)[2]
        return self.back.T @ z[:-1] * self.cost_scale

    def _margin(self, x: np.ndarray) -> float:
        terms = float(np.abs(self.c) @ np.abs(x))
        return LEVEL * (terms if terms > 1e-6 else 1.0)


def _solve(
    c: np.ndarray, A: Any, b: np.ndarray, cones: list[Any], step: float = 0.95
) -> tuple[str, np.ndarray, np.ndarray]:
    if not (np.isfinite(c).all() and np.isfinite(A.data).all() and np.isfinite(b).all()):
        raise Unprovable(OUT_OF_RANGE)
    if not len(b) or not len(c):
        return "DualInfeasible" if c.any() else "Solved", -c, np.zeros(len(b))
    settings = clarabel.DefaultSettings()
    settings.verbose = settings.chordal_decomposition_enable = settings.presolve_enable = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = TOLERANCE
    settings.tol_infeas_abs = settings.tol_infeas_rel = 1e-11
    settings.iterative_refinement_abstol = settings.iterative_refinement_reltol = 1e-15
    settings.max_threads = 1
    settings.max_step_fraction = step
    P = sparse.csc_matrix((len(c), len(c)))
    try:
        solution = clarabel.DefaultSolver(P, c, sparse.csc_matrix(-A), b, cones, settings).solve()
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # Rust's, which has no importable class
            raise
        raise Unprovable("the conic solver failed") from None
    return str(solution.status), np.array(solution.x), np.array(solution.z)


def _form(block: Block, sizes: np.ndarray) -> tuple[Any, Any, Any]:
    """Clarabel's cone, the map T of the rows into it, and the B for which y = Bᵀz. Mostly B is T."""
    n, T = len(sizes), _diagonal(1 / sizes)
    if block.is_linear:
        return (clarabel.ZeroConeT if block.cone == "zero" else clarabel.NonnegativeConeT)(n), T, T
    if block.cone == "second_order":
        return clarabel.SecondOrderConeT(n), T, T
    if block.cone == "semidefinite":
        if side(n) > LARGEST_SIDE:
            raise Unprovable(f"it needs a solve with a semidefinite block of more than {LARGEST_SIDE} rows")
        T = _diagonal(np.array([1 if i == j else np.sqrt(2) for i, j in triangle(n)]) / sizes)
        return clarabel.PSDTriangleConeT(side(n)), T, T
    if block.cone == "exponential":  # dividing z by k takes y·log k from x
        T = np.diag(1 / sizes)
        T[0, 1] = -np.log(sizes[2] / sizes[1]) / sizes[1]
        return clarabel.ExponentialConeT(), T, T
    if block.cone == "power" and 2 * block.exponent != 1:
        return clarabel.PowerConeT(float(block.exponent)), T, T
    # ‖w‖² ≤ uv is ‖(u − v, 2w)‖ ≤ u + v.
    u, v, w = 1 / sizes[0], 1 / sizes[1], 2 / np.sqrt(sizes[0] * sizes[1])
    places = ([0, 0, 1, 1, *range(2, n)], [0, 1, 0, 1, *range(2, n)])
    T = B = sparse.coo_array(([u, v, u, -v, *[w] * (n - 2)], places))
    if block.matrix is not None:
        head = np.array([[u, v], [u, -v]])
        T, B = (sparse.block_diag([head, w * root]) for root in _roots(block))
    return clarabel.SecondOrderConeT(T.shape[0]), T, B


def _roots(block: Block) -> tuple[Any, Any]:
    """R with RᵀR = P, and S with PSᵀ = Rᵀ."""
    P = matrix_of(block.matrix or [], len(block.rows) - 2)[0]
    units = np.sqrt(P.diagonal())
    inverse = np.divide(1, units, out=np.zeros_like(units), where=units > 0)
    if P.nnz == np.count_nonzero(units):
        return _diagonal(units), _diagonal(inverse)
    values, vectors = np.linalg.eigh(P.toarray() * np.outer(inverse, inverse))
    kept = values > 1e-15 * values[-1]
    roots, vectors = np.sqrt(values[kept])[:, None], vectors[:, kept].T
    return roots * vectors * units, vectors / roots * inverse


def _diagonal(entries: np.ndarray) -> Any:
    return np.diag(entries) if len(entries) <= 3 else sparse.diags_array(entries)
