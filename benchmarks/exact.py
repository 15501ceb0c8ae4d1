"""Audit every field of `solve`'s and `verify`'s reports on tiny problems whose answers are known exactly.

python -m benchmarks.exact [--problems 20000] [--first-seed 0] [--jobs 2] [--family NAME | --curves]
python -m benchmarks.exact --show SEED

Exits 1 on a false claim or an exception.
"""

import argparse
from itertools import count, islice

import numpy as np
from joblib import Parallel, delayed

from tests.exact import curves
from tests.exact.campaign import Outcome, audit
from tests.exact.families import FAMILIES, family_of

COLUMNS = ("problems", "reports", "false claims", "inconclusive", "exceptions")


def table_row(name: str, outcomes: list[Outcome]) -> str:
    counts = [(1, o.reports, len(o.false), len(o.inconclusive), len(o.errors)) for o in outcomes]
    return f"{name:16}" + "".join(f"{sum(column):14,}" for column in zip(*counts, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--problems", type=int, default=20000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--family", choices=FAMILIES, help="take only the seeds of this family")
    parser.add_argument("--curves", action="store_true", help="draw exp, log and other smooth atoms instead")
    parser.add_argument("--show", type=int, metavar="SEED", help="print one problem and its reports")
    options = parser.parse_args()
    if options.show is not None:
        with np.printoptions(precision=17, floatmode="unique"):
            raise SystemExit(bool(audit(options.show, print).false))

    seeds = (seed for seed in count(options.first_seed) if options.family in (None, family_of(seed)))
    one = delayed(curves.audit if options.curves else audit)
    outcomes = Parallel(options.jobs)(one(seed) for seed in islice(seeds, options.problems))
    for heading, attribute in (("inconclusive", "inconclusive"), ("EXCEPTION", "errors"), ("FALSE", "false")):
        for outcome in outcomes:
            for note in getattr(outcome, attribute):
                print(f"{heading} [{outcome.family}] {note}")
    print(f"\n{'family':16}" + "".join(f"{column:>14}" for column in COLUMNS))
    for family in (*FAMILIES, *curves.CURVES):
        if own := [outcome for outcome in outcomes if outcome.family == family]:
            print(table_row(family, own))
    print(table_row("all", outcomes))
    raise SystemExit(any(outcome.false or outcome.errors for outcome in outcomes))


if __name__ == "__main__":
    main()
