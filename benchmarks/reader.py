"""Time and peak memory of the file reader as files grow, beside the library calls that it rests on.

Run `python benchmarks/reader.py [ROWS ...]`.
"""

import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from convexlin.cli.reading.dataset import ReadOptions
from convexlin.cli.reading.files import read_dataset

COLUMNS = 50
BLOCK_ROWS = 2_000


def write_files(folder, rows):
    """Each file's path, and the plain library call that reads it."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(BLOCK_ROWS, COLUMNS)).round(5), rng.integers(0, 2, BLOCK_ROWS)
    frame = pd.DataFrame(X).add_prefix("x").assign(town=rng.choice(["Bern", "Genève"], BLOCK_ROWS), y=y)
    for name, marks in {"commas": {}, "semicolons": {"sep": ";", "decimal": ","}}.items():
        header, body = frame.to_csv(index=False, **marks).split("\n", 1)
        (folder / name).write_text(header + "\n" + body * (rows // BLOCK_ROWS), encoding="utf-8")
        yield folder / name, partial(pd.read_csv, **marks)
    path = folder / "svmlight"
    dump_svmlight_file(X * (rng.random(X.shape) < 0.2), y, str(path))
    path.write_bytes(path.read_bytes() * (rows // BLOCK_ROWS))
    yield path, load_svmlight_file


def seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def main(sizes):
    print(f"{'file':<12}{'rows':>10}{'MB':>7}{'seconds':>9}{'library':>9}{'peak MB':>9}")
    for rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            for path, library in write_files(Path(folder), rows):
                read = partial(read_dataset, path, ReadOptions(target="y"))
                ours, theirs = seconds(read), seconds(library, path)
                tracemalloc.start()
                read()
                peak = tracemalloc.get_traced_memory()[1] / 1e6
                tracemalloc.stop()
                size = path.stat().st_size / 1e6
                print(f"{path.name:<12}{rows:>10,}{size:>7.0f}{ours:>9.2f}{theirs:>9.2f}{peak:>9.0f}")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [10_000, 100_000])
