"""Count false and inconclusive verdicts on random problems with planted optima.

python -m benchmarks.verdicts [--problems 2000] [--first-seed 0] [--jobs 2]
"""

import argparse

from joblib import Parallel, delayed

from tests.planted import audit

SPREADS = {"well scaled": 0, "units off by up to 10⁶": 6}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=2000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    each, failed = options.problems // len(SPREADS), False
    for position, (name, spread) in enumerate(SPREADS.items()):
        seeds = range(options.first_seed + position * each, options.first_seed + (position + 1) * each)
        audits = Parallel(options.jobs)(delayed(audit)(seed, spread) for seed in seeds)
        false = [note for result in audits for note in result.false]
        inconclusive = [note for result in audits for note in result.inconclusive]
        verdicts = sum(result.verdicts for result in audits)
        print(
            f"{name}: {each} problems, {verdicts} verdicts,",
            f"{len(false)} false, {len(inconclusive)} inconclusive",
        )
        print(*(f"  {note}\n" for note in [*false, *inconclusive]), sep="", end="")
        failed |= bool(false)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
