"""Wrong points near a model's answer. The audit judges each on its merits, so one may turn out right."""

from fractions import Fraction

from tests.exact.model import magnitude


def _towards_feasible(rng, model, blocks):
    share, x = Fraction(1, 2 ** rng.choice([0, 0, 1, 4, 8, 12, 16, 24])), dict(model.anchor)
    for block in blocks:
        for name, unit in block.units.items():
            step = block.feasible[name] - x[name] if block.feasible else 0
            x[name] += share * (step if block.feasible != block.minimiser else unit)
    return x


def worse(rng, model):
    return _towards_feasible(rng, model, model.blocks)


def worse_in_a_small_block(rng, model):
    smallest = min(model.blocks, key=lambda block: magnitude(block.objective, block.units))
    return _towards_feasible(rng, model, [smallest])


def _outside(rng, model, share):
    """Moves one variable so as to lower a row, by preference a tight one."""
    x = dict(model.anchor)
    rows = [c.rows[0] for c in model.constraints if c.rows[0].coefficients]
    if not rows:
        name = rng.choice(list(x))
        return x | {name: x[name] + share * model.units[name]}
    row = min(rng.sample(rows, min(3, len(rows))), key=lambda row: abs(row(x)) / row.magnitude(model.units))
    name = rng.choice(list(row.coefficients))
    x[name] -= share * model.units[name] * (1 if row[name] > 0 else -1)
    return x


def slightly_infeasible(rng, model):
    return _outside(rng, model, Fraction(1, 2 ** rng.randint(7, 32)))


def grossly_infeasible(rng, model):
    return _outside(rng, model, Fraction(rng.choice([1, 8, 500])))


WRONG = (worse, worse_in_a_small_block, slightly_infeasible, grossly_infeasible)
