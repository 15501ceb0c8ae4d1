"""Multipliers from an accurate point: the combination of the active cones' normals that is stationary."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from convexlin.duality.proof.checker.statement import Block
from convexlin.duality.proof.prover.numeric import Numeric, nearest_solution

ACTIVE = 1e-9  # a constraint this near its boundary, relative to its size, may have a multiplier


def complementary(numeric: Numeric, x: np.ndarray, start: np.ndarray) -> np.ndarray:
    """y = Σ λ·normal with Aᵀy = c and λ ≥ 0, near `start`. Where a cone has no one normal, y is free."""
    s, (sizes, units) = numeric.A @ x + numeric.b, numeric.sizes(x)
    # A row whose terms all vanish is also measured against the largest entry of x, if it had a multiplier.
    was_active = (start > 0) & (s <= ACTIVE * abs(numeric.A).sum(axis=1) * np.abs(x).max(initial=0))
    is_active = (s <= ACTIVE * sizes) | was_active | ~numeric.is_inequality
    rows = np.flatnonzero(is_active & ~numeric.is_curved).tolist()
    columns, entries, signed = list(range(len(rows))), [1.0] * len(rows), numeric.is_inequality[rows].tolist()
    paired = numeric.paired @ x + numeric.paired_b
    for block, at in numeric.curved():
        normal = _normal(block, s[at])
        if normal is None or not np.isfinite(normal).all():
            rows += range(at.start, at.stop)
            columns += range(len(signed), len(signed) + len(block.rows))
            entries += [1.0] * len(block.rows)
            signed += [False] * len(block.rows)
        elif normal @ paired[at] <= ACTIVE * (np.abs(normal) @ sizes[at]):
            rows += range(at.start, at.stop)
            columns += [len(signed)] * len(normal)
            entries += normal.tolist()
            signed.append(True)
    normals = sparse.csc_array((entries, (rows, columns)), (len(s), len(signed)))
    M = sparse.diags_array(units) @ numeric.paired.T @ normals
    terms = sparse.diags_array(units) @ abs(numeric.paired).T @ abs(normals)
    lengths = np.sqrt(M.multiply(M).sum(axis=0))
    scale = 1 / np.where(lengths > 0, lengths, np.inf)
    weights = normals.T @ start / normals.multiply(normals).sum(axis=0) * lengths
    for _ in range(4):
        weights = nearest_solution(M * scale, terms * scale, units * numeric.c, weights)
        if not (negative := (weights < 0) & np.array(signed, dtype=bool)).any():
            break
        is_slight = -weights[negative].min() < 1e-13 * np.abs(weights).max()
        weights[negative] = scale[negative] = 0
        if is_slight:
            break
    return normals @ (scale * weights)


def _normal(block: Block, s: np.ndarray) -> np.ndarray | None:
    """The inward normal, as multipliers, where s meets the boundary if an entry that may rise is lowered."""
    if block.cone == "second_order":
        return np.concatenate([[1.0], -s[1:] / np.linalg.norm(s[1:])])
    if block.cone == "rotated":
        return np.concatenate([[1.0, s[0] / s[1]], -2 * s[2:] / s[1]]) if s[1] > 0 else None
    if block.cone == "exponential":
        ratio = np.exp(s[0] / s[1])
        return np.array([-ratio, ratio * (s[0] / s[1] - 1), 1.0]) if s[1] > 0 else None
    if block.cone == "power":
        alpha = float(block.exponent)
        mean = s[0] ** alpha * s[1] ** (1 - alpha)
        return np.array([alpha * mean / s[0], (1 - alpha) * mean / s[1], -np.sign(s[2])])
    return None
