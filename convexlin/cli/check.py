"""`convexlin check`: read a certificate, print what it is about, and check it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from convexlin.display.tables import printable
from convexlin.duality.proof.checker.check import Rejected, check
from convexlin.duality.proof.checker.file import MOST_BYTES, Malformed, loads
from convexlin.duality.proof.checker.listing import Listing

MOST_LINES, MOST_CLAIM_LINES, LONGEST_LINE = 400, 40, 2000


def run_check(path: Path, full: bool) -> bool:
    """Whether the claim follows."""
    with path.open("rb") as file:
        data = file.read(MOST_BYTES + 1)
    try:
        statement, evidence, claim = loads(data)
    except Malformed as error:
        raise ValueError(f"{path} cannot be read as a certificate: {error}.") from None
    listing = Listing(statement, is_exact=full)
    _show(listing.problem(), None if full else MOST_LINES)
    print("Each decimal stands for the double nearest to it, and one with … for a longer fraction.\n")
    _show(listing.claim(claim), None if full else MOST_CLAIM_LINES)
    try:
        check(statement, evidence, claim)
    except Rejected as reason:
        print(f"\nREJECTED: {printable(reason)}.")
        return False
    print("\nACCEPTED: the claim follows from the evidence, in exact and ball arithmetic.")
    return True


def _show(lines: Iterator[str], most: int | None) -> None:
    for line in islice(lines, most):
        is_cut = most is not None and len(line) > LONGEST_LINE
        print(f"{line[:LONGEST_LINE]} … (cut short; --full prints it all)" if is_cut else line)
    if next(lines, None) is not None:
        print("  … (cut short; --full prints it all)")
