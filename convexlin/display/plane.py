"""A classifier on the plane as plain arrays, for the pictures and the explorer to draw."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from convexlin.inputs.arrays import as_dense
from convexlin.inputs.training import TrainingData, training_data


def planar_data(X: Any, y: Any) -> TrainingData:
    data = training_data(X, y)
    if data.X.shape[1] != 2:
        raise ValueError(
            f"X must have two features to be drawn, got {data.X.shape[1]}. Choose two, or project with PCA."
        )
    return replace(data, X=as_dense(data.X))


def frame(points: np.ndarray, padding: float = 0.08) -> np.ndarray:
    """The limits around the points: a row (low, high) for each axis."""
    low, high = points.min(axis=0), points.max(axis=0)
    room = padding * np.where(high > low, high - low, np.where(high == 0, 1, np.abs(high)))
    return np.column_stack([low - room, high + room])


def grid(limits: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two axes' ticks, and every point of their grid, row by row."""
    across, up = np.linspace(limits[:, 0], limits[:, 1], steps).T
    return across, up, np.column_stack([np.tile(across, steps), np.repeat(up, steps)])


def class_leads(scores: np.ndarray) -> np.ndarray:
    """For each class, a row of its score less the best other: positive in its region, 0 on the boundary."""
    if scores.ndim == 1:
        return np.array([-scores, scores])
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    return np.where(best == scores.T, best - second, scores.T - best)


def svm_multipliers(model: Any, rows: int) -> np.ndarray | None:
    """Each training row's α, summed over the pairs of classes; None for a model without support vectors."""
    if not hasattr(model, "dual_coef_"):
        return None
    fitted: Any = getattr(model, "solutions_", ())
    if model.support_.max(initial=0) >= rows or (len(fitted) == 1 and len(fitted[0].alpha) != rows):
        raise ValueError("X and y must be the rows that the model was fitted on: α has one entry for each.")
    return np.bincount(model.support_, np.abs(as_dense(model.dual_coef_)).sum(axis=0), rows)
