"""A path to a data set, whichever format the file has."""

from __future__ import annotations

from pathlib import Path

import webencodings

from convexlin.cli.reading.dataset import Dataset, ReadOptions
from convexlin.cli.reading.delimited import read_delimited
from convexlin.cli.reading.svmlight import is_svmlight, read_svmlight


def read_dataset(path: Path, options: ReadOptions) -> Dataset:
    try:
        content = utf8_content(path, options.encoding)
        if not content or content.isspace():
            raise ValueError("the file is empty.")
        if not is_svmlight(content):
            return read_delimited(content, options)
        if options.weight or options.drop or options.categorical:
            raise ValueError("--weight, --drop and --categorical name CSV columns, and this is svmlight.")
        return read_svmlight(content)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def utf8_content(path: Path, encoding: str) -> bytes:
    """The file as UTF-8 with plain newlines and no byte-order mark."""
    remedy = "Save it as CSV in UTF-8, or give --encoding, such as --encoding windows-1252."
    try:
        text, _ = webencodings.decode(path.read_bytes(), encoding, errors="strict")
    except LookupError:
        raise ValueError(f"--encoding {encoding!r} is not a known encoding.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not {error.encoding} text. {remedy}") from None
    if "\0" in text:
        raise ValueError(f"the file holds zero bytes, so it is not {encoding} text. {remedy}")
    return text.replace("\r\n", "\n").replace("\r", "\n").encode()
