"""`convexlin fit`: read, fit, verify, and write the result."""

from __future__ import annotations

import json
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from convexlin.cli.methods import Method
from convexlin.cli.reading.dataset import ReadOptions
from convexlin.cli.reading.files import read_dataset
from convexlin.cli.result import fit_and_verify
from convexlin.display.fit import fit_text
from convexlin.display.tables import printable
from convexlin.duality.verify import check_tolerance


@dataclass(frozen=True)
class Output:
    tol: float
    prove: bool
    as_json: bool
    page: Path | None


def run_fit(method: Method, model: Any, file: Path, reading: ReadOptions, output: Output) -> bool:
    """Whether the fit is certified."""
    check_tolerance(output.tol)
    if output.page:
        check_destination(output.page, file)
    data = read_dataset(file, reading)
    for note in data.notes:
        print(f"note: {printable(note)}", file=sys.stderr)
    result = fit_and_verify(method, model, data, output.tol, output.prove)
    if output.page:
        from convexlin.cli.page import fit_page  # only a page pays for matplotlib

        write_atomically(output.page, fit_page(result, file.name))
    print(json.dumps(result.to_dict(), allow_nan=False) if output.as_json else fit_text(result))
    return result.certified


def check_destination(page: Path, file: Path) -> None:
    """Fail before a long fit, not after it."""
    if not page.resolve().parent.is_dir():
        raise ValueError(f"--report: the folder {page.parent} does not exist.")
    if page.exists() and not page.is_file():
        raise ValueError(f"--report: {page} is not a regular file.")
    if page.exists() and page.samefile(file):
        raise ValueError(f"--report: {page} is the data file, which would be overwritten.")


def write_atomically(path: Path, text: str) -> None:
    """The file holds either what it held before or the whole text."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".convexlin-") as folder:
        draft = Path(folder) / path.name
        draft.write_text(text, encoding="utf-8")
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
