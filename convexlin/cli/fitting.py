"""`convexlin fit`: read, fit, verify, score, and write the result."""

from __future__ import annotations

import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from convexlin.cli.accuracy import cross_validate, folds_of, held_out_score, unknown_classes
from convexlin.cli.methods import class_weights
from convexlin.cli.reading.dataset import Dataset
from convexlin.cli.reading.files import read_dataset
from convexlin.cli.request import Request
from convexlin.cli.result import fit_and_verify
from convexlin.cli.text import fit_text
from convexlin.display.files import write_atomically
from convexlin.display.tables import printable


def run_fit(model: Any, request: Request) -> bool:
    """Whether the fit is certified."""
    data, test = read_files(request)
    for note in data.notes:
        print(f"note: {printable(note)}", file=sys.stderr)
    folds = folds_of(data, request.folds, request.seed) if request.folds else None
    if text := getattr(model, "class_weight", None):
        model.set_params(class_weight=class_weights(text, data.y))
    with recorded() as messages:
        result = fit_and_verify(model, data, request)
        if result.accuracy is not None:
            result = replace(
                result,
                test=None if test is None else held_out_score(model, test),
                cv=None if folds is None else cross_validate(model, data, folds),
            )
    result = replace(result, warnings=messages)
    if request.page:
        from convexlin.cli.page import fit_page  # only a page pays for matplotlib

        write_atomically(request.page, fit_page(result).encode())
    print(json.dumps(result.to_dict(), allow_nan=False) if request.as_json else fit_text(result))
    return result.certified


def read_files(request: Request) -> tuple[Dataset, Dataset | None]:
    """The training set, which holds the notes on both, and the test set."""
    data = read_dataset(request.file, request.reading)
    if request.test is None:
        return data, None
    test = read_dataset(request.test, request.reading, like=data)
    notes = [f"test file: {note}" for note in (*test.notes, *unknown_classes(data, test))]
    return replace(data, notes=[*data.notes, *notes]), test


@contextmanager
def recorded() -> Iterator[list[str]]:
    """Keep the text of each warning as it is shown."""
    messages: list[str] = []
    show = warnings.showwarning

    def keep(message: Any, *details: Any, **more: Any) -> None:
        messages.append(str(message))
        show(message, *details, **more)

    with warnings.catch_warnings():
        warnings.showwarning = keep
        yield messages
