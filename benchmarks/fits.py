"""Time every estimator against its peers, and print Markdown tables.

    python benchmarks/fits.py                  everything
    python benchmarks/fits.py logistic 10,000  the rows whose names contain all of these words
    python benchmarks/fits.py start-up         first-call cost; likewise "memory"

The peers come from the `benchmark` extra, and the real data sets from the folder in CONVEXLIN_DATA.
"""

import argparse

from fitting import costs
from fitting.harness import Workers, all_rows, compare


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", help="keep the rows whose names contain all of these")
    parser.add_argument("--skip", nargs="*", default=[], metavar="LIBRARY", help="peers to leave out")
    parser.add_argument("--cutoff", type=float, default=3.0, help="seconds that a slow peer is given")
    options = parser.parse_args()

    def wanted(name: str) -> bool:
        return all(word.lower() in name.lower() for word in options.words)

    if rows := [row for row in all_rows().values() if wanted(row.name)]:
        print("Times in ms, warm, best of several. In brackets, the relative excess of the objective.")
        print("The ratio is that of the fastest peer within 1e-3 (in bold) to ours.\n")
        print("| Row | convexlin | Ratio | Target | Peers |\n|---|---|---|---|---|")
        with Workers() as workers:
            for row in rows:
                print(compare(row, workers, options.cutoff, options.skip), flush=True)
    if wanted("start-up"):
        costs.print_start_up()
    if wanted("memory"):
        costs.print_memory()


if __name__ == "__main__":
    main()
