"""A sample of the campaign. `python -m benchmarks.exact --show SEED` prints a problem and its reports."""

import pytest

from tests.exact.campaign import audit
from tests.exact.families import FAMILIES, WELL_SCALED, family_of

ONCE_WRONG = (
    355,
    1530,
    2771,
    3064,
    3607,
    4647,
    4912,
    6084,
    7008,
    7825,
    8378,
    9276,
    9400,
    9862,
    10242,
    10887,
    11304,
    13392,
    13795,
    17614,
    20222,
    20925,
    21167,
    21387,
    22226,
    23225,
    23435,
    23505,
    25195,
    25573,
    33007,
    51206,
    51543,
    53479,
    61259,
    76084,
    80170,
    82143,
    83655,
    83827,
    87415,
    87695,
    91027,
    95082,
    96221,
    96245,
    101275,
)
SEEDS = [*range(12 * len(FAMILIES)), *ONCE_WRONG]


@pytest.mark.parametrize("family", FAMILIES)
def test_no_report_makes_a_false_claim(family):
    outcomes = [audit(seed) for seed in SEEDS if family_of(seed) == family]
    assert [note for outcome in outcomes for note in (*outcome.false, *outcome.errors)] == []
    assert all(outcome.reports >= 2 for outcome in outcomes)
    if FAMILIES[family] in WELL_SCALED:
        assert [note for outcome in outcomes for note in outcome.inconclusive] == []
