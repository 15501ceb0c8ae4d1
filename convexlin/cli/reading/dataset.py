"""What the readers take and give."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from convexlin.inputs.arrays import Matrix


@dataclass(frozen=True)
class ReadOptions:
    target: str | None = None
    weight: str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be . or , but got {self.decimal!r}.")
        if self.delimiter is not None and (len(self.delimiter.encode()) != 1 or self.delimiter in '"\r\n'):
            raise ValueError(
                f"--delimiter must be one ASCII character, tab or space; got {self.delimiter!r}."
            )


@dataclass(frozen=True, eq=False)
class Dataset:
    X: Matrix
    y: np.ndarray
    feature_names: list[str]
    weights: np.ndarray | None = None
    notes: Sequence[str] = ()  # what was skipped or encoded, for the user to see
