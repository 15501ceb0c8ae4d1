"""The dual on a working set whose Gram matrix is in memory, by three methods of rising cost and strength.

SMO alone is quickest where the free rows' Gram matrix is well conditioned. Where it is not, Newton steps on
those rows alternate with short runs of SMO. If round-off defeats both, as it can on a hard margin, the Gram
matrix is factored into features for the interior-point method.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dnrm2, dtrsv
from scipy.linalg.lapack import dpotrf, dpstrf

from convexlin.solvers.svm.dense import solve_dense
from convexlin.solvers.svm.gram import HeldGram, gather
from convexlin.solvers.svm.smo import smo
from convexlin.solvers.svm.solution import EPS

_ROUNDS = 20
_BLOCKERS = 64  # rows fixed before the free rows are factored afresh
_FEW_BLOCKERS = 12


@dataclass(eq=False)
class WorkingSet:
    """Maximise over `beta` = y∘α in [lower, upper] at a fixed sum. `gradient` follows `beta`."""

    K: np.ndarray
    y: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    beta: np.ndarray
    gradient: np.ndarray
    struggled: bool = False  # whether it came to the last resort

    def improve(self, tolerance: float, enough: float) -> np.ndarray | None:
        """Bring the violation down to `tolerance`, or just to `enough` if SMO alone would be slow.

        Returns the ray along which the dual has no bound, if there is one.
        """
        n = len(self.y)
        start = self.beta.copy(), self.gradient.copy()
        burst = 2 * n + 200
        violation = self._smo(tolerance, burst)
        budget = len(self._free()) ** 3 // (100 * n)  # steps that take about as long as a factorisation
        while violation > self._floor(tolerance) and self._ray() is None:
            before, violation = violation, self._smo(tolerance, burst)
            budget -= burst
            foreseen = violation * min(violation / before, 1.0) ** max(budget / burst, 0.0)
            if foreseen > (enough if violation > enough else tolerance):
                break
        for _ in range(_ROUNDS + n // 2):
            if (ray := self._ray()) is not None or violation <= self._floor(enough):
                return ray
            blocked = self._newton_on_free_rows()
            while blocked and blocked % _BLOCKERS == 0 and (more := self._newton_on_free_rows()):
                blocked += more
            # SMO frees the rows that should be, and, the longer it runs, others that Newton must fix again.
            burst = max(burst // 4, 4) if blocked > _FEW_BLOCKERS else min(2 * burst, 2 * n + 200)
            violation = self._smo(tolerance, burst)
        self.struggled = violation > self._floor(enough)
        if self.struggled and (ray := self._interior_point(*start)) is not None:
            return ray
        return self._ray()

    def _free(self) -> np.ndarray:
        return np.flatnonzero((self.lower < self.beta) & (self.beta < self.upper))

    def _floor(self, tolerance: float) -> float:
        return max(tolerance, round_off(self.beta, self.K.diagonal()))

    def _smo(self, tolerance: float, steps: int) -> float:
        return smo(self.K, self.lower, self.upper, self.beta, self.gradient, self._floor(tolerance), steps)

    def _ray(self) -> np.ndarray | None:
        """The hard rows' multipliers, if the class means that they weigh are the same to round-off."""
        hard = np.isinf(self.upper - self.lower)
        if not hard.any():
            return None
        rises, falls = np.maximum(self.beta, 0) * hard, np.maximum(-self.beta, 0) * hard
        if not (rises.any() and falls.any()):
            return None
        difference = rises / rises.sum() - falls / falls.sum()
        weights = np.abs(difference)
        meet = difference @ self.K @ difference <= EPS * (weights @ self.K.diagonal())
        return weights if meet else None

    def _newton_on_free_rows(self) -> int:
        """Head for the optimum over the free rows, fixing those that meet a bound. Returns their number."""
        free = self._free()
        if len(free) < 2:
            return 0
        block = gather(self.K, free, free)
        block.flat[:: len(free) + 1] *= 1 + 4 * EPS * len(free)
        factor, failed = dpotrf(block.T, lower=True, overwrite_a=True, clean=False)
        if failed:
            return 0
        beta, lower, upper = self.beta[free], self.lower[free], self.upper[free]
        gradient = self.gradient[free]
        # With K = LLᵀ and z = Lᵀ·step, each constraint on the step makes z orthogonal to one more vector.
        z = dtrsv(factor, gradient - gradient.mean(), lower=True)
        basis = np.empty((min(len(free) - 1, _BLOCKERS), len(free)))
        constraint, moving = np.ones(len(free)), np.ones(len(free), dtype=bool)
        for count in range(len(basis)):
            vector = dtrsv(factor, constraint, lower=True)
            for _ in range(2):
                vector -= (basis[:count] @ vector) @ basis[:count]
            basis[count] = vector = vector / np.sqrt(vector @ vector)
            z -= (vector @ z) * vector
            step = dtrsv(factor, z, lower=True, trans=1) * moving
            step[moving] -= step[moving].mean()
            with np.errstate(divide="ignore", invalid="ignore"):
                lengths = np.where(step != 0, (np.where(step > 0, upper, lower) - beta) / step, np.inf)
            blocker = lengths.argmin()
            length = min(lengths[blocker], 1.0)
            beta = np.clip(beta + length * step, lower, upper)
            if length == 1.0:
                break
            beta[blocker] = upper[blocker] if step[blocker] > 0 else lower[blocker]
            moving[blocker] = False
            z *= 1 - length
            constraint = (np.arange(len(free)) == blocker).astype(float)
        change = beta - self.beta[free]
        response = HeldGram(self.K).times(np.arange(len(self.y)), free, change)
        if not change @ (gradient - gradient.mean() - 0.5 * response[free]) > 0:
            return 0
        self.beta[free] = beta
        self.gradient -= response
        return int((~moving).sum())

    def _interior_point(self, beta: np.ndarray, gradient: np.ndarray) -> np.ndarray | None:
        """Solve afresh. The problem is read from the first point, which has the least round-off in it."""
        features, y = gram_features(self.K), self.y
        costs = self.upper - self.lower
        # Rows outside the set shift each target, and hold Σβ away from zero. A row with no features, whose
        # target is out of reach so that its multiplier stays at its cost, does the same.
        wanted = gradient + self.K @ beta
        targets, surplus = y * wanted, float(beta.sum())
        if abs(surplus) > 8 * EPS * np.abs(beta).sum():
            reach = 1e3 * (np.abs(wanted).max() + np.abs(gradient).max())
            features = np.vstack([features, np.zeros(features.shape[1])])
            y, costs = np.append(y, -np.sign(surplus)), np.append(costs, abs(surplus))
            targets = np.append(targets, reach)
        # Far-off targets are far from the central path unless it starts with a barrier to match.
        cold = np.zeros(features.shape[1]), 0.0, costs.max() * max(np.ptp(wanted) / 2, 1.0)
        fit = solve_dense(features, y, costs, intercept=True, start=cold, targets=targets)
        alpha = fit.alpha[: len(self.y)]
        if fit.infeasible:
            return alpha
        if abs(y @ fit.alpha) <= 1e-10 * fit.alpha.sum() and (fit.alpha[len(alpha) :] == abs(surplus)).all():
            self.beta = self.y * alpha
            self.gradient = wanted - self.K @ self.beta
        return None


def round_off(beta: np.ndarray, diagonal: np.ndarray) -> float:
    """About the error in an entry of Kβ."""
    return 2 * EPS * float(dnrm2(beta * diagonal))


def gram_features(K: np.ndarray) -> np.ndarray:
    """Rows whose inner products are K to round-off, with as few columns as that takes."""
    sizes = np.sqrt(np.maximum(K.diagonal(), 0.0))
    sizes[sizes == 0] = 1.0
    scaled = K / sizes
    scaled /= sizes[:, None]
    factor, pivots, rank, _ = dpstrf(scaled.T, tol=16 * EPS, lower=True, overwrite_a=True)
    features = np.zeros((len(K), max(rank, 1)))
    features[pivots - 1, :rank] = np.tril(factor[:, :rank])
    return features * sizes[:, None]
