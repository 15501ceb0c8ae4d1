"""Hold every method to its invariances, and the routes to one answer, on generated awkward data.

python -m benchmarks.campaign [--sets 10000] [--first-seed 0] [--jobs 1]
"""

import argparse
from collections import Counter

from joblib import Parallel, delayed

from tests.campaign import audit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=10000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.sets)
    made, failed = Counter(), Counter()
    for outcomes in Parallel(options.jobs, return_as="generator")(delayed(audit)(seed) for seed in seeds):
        for check, fault in outcomes:
            made[check] += 1
            if fault:
                failed[check] += 1
                print(f"{check}: {fault}", flush=True)
    for check in sorted(made):
        print(f"{check:32}{made[check]:7} made{failed[check]:5} failed")
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
