"""A test table, encoded as the training table was."""

from __future__ import annotations

import numpy as np

from convexlin.cli.reading.columns import Categories, TextColumn, loosely, read_numbers
from convexlin.cli.reading.dataset import Dataset, ReadOptions, Schema
from convexlin.cli.reading.gaps import complete_rows
from convexlin.cli.reading.numbers import simplest_labels
from convexlin.cli.reading.table import Table, find_column, listing, matches
from convexlin.cli.reading.tabular import design_matrix, read_weights
from convexlin.display.tables import counted


def held_out_set(whole: Table, schema: Schema, options: ReadOptions) -> Dataset:
    """Columns are found by name, and categories keep the training file's indicators."""
    if options.header is False and len(whole.names) != len(schema.names):
        raise ValueError(f"it has {len(whole.names)} columns, and the training file has {len(schema.names)}.")
    wanted = [*schema.features, schema.target]
    if absent := [name for name in wanted if not matches(name, whole.names)]:
        lacking = ", ".join(map(repr, absent[:20])) + ", …" * (len(absent) > 20)
        raise ValueError(f"it lacks the training file's {lacking}. {listing(whole.names)}")
    weighted = bool(matches(schema.weight, whole.names))
    wanted += [str(schema.weight)] if weighted else []
    place = {name: find_column(name, whole.names, "--test") for name in wanted}
    categorical = {j for name, j in place.items() if name in schema.categorical} | whole.nominal
    table = complete_rows(whole, list(place.values()), categorical, options.drop_incomplete)

    notes = list(table.notes)
    if schema.weight is not None and not weighted:
        notes.append(f"there is no column {schema.weight!r}, so every row counts once")
    features: dict[str, np.ndarray | Categories] = {}
    known = np.ones(len(table.cells), bool)
    for name, levels in schema.features.items():
        if levels is None:
            features[name] = read_numbers(table, place[name])
            continue
        text = TextColumn.of(table, place[name])
        codes = positions(text, levels, notes)
        if not options.drop_incomplete:
            text.refuse(
                codes < 0, "the training file has no category {}. Give --missing drop to skip such rows."
            )
        elif count := np.count_nonzero(codes[text.codes] < 0):
            notes.append(
                f"dropped {counted(count, 'row')} whose {name!r} is no category of the training file"
            )
        known &= codes[text.codes] >= 0
        features[name] = Categories(levels, np.maximum(codes, 0)[text.codes])
    if not known.any():
        raise ValueError("every row has a category that the training file lacks.")

    X, feature_names = design_matrix(features, len(known))
    y = labels(table, place[schema.target], schema.classes, notes)
    weights = read_weights(table, place[str(schema.weight)])[known] if weighted else None
    return Dataset(X[known], y[known], feature_names, weights, notes, len(whole.cells) - int(known.sum()))


def positions(text: TextColumn, levels: np.ndarray, notes: list[str]) -> np.ndarray:
    """Each spelling's place among the levels, or −1. Its case or a full stop may differ, if only one fits."""
    exact = {level: k for k, level in enumerate(levels)}
    loose: dict[str, int] = {}
    for level, k in exact.items():
        loose[loosely(level)] = -1 if loosely(level) in loose else k
    found = [exact.get(cell, loose.get(loosely(cell), -1)) for cell in text.spellings]
    changed = [(cell, levels[k]) for cell, k in zip(text.spellings, found, strict=True) if k >= 0]
    if pairs := [f"{cell!r} as {level!r}" for cell, level in changed if cell != level]:
        notes.append(f"column {text.table.names[text.column]!r}: read {', '.join(pairs[:5])}")
    return np.array(found)


def labels(table: Table, column: int, classes: np.ndarray | None, notes: list[str]) -> np.ndarray:
    if classes is None:
        return simplest_labels(read_numbers(table, column))
    text = TextColumn.of(table, column)
    codes = positions(text, classes, notes)
    return np.where(codes < 0, np.array(text.spellings, dtype=object), classes[codes])[text.codes]
