"""The families of problems. A seed fixes both the family and the problem."""

from dataclasses import replace
from fractions import Fraction

from tests.exact import changes
from tests.exact.conic import ball, planted, standard_form
from tests.exact.faces import closed_forms, padded, rotated
from tests.exact.model import ZERO, Affine, Model, Term, constraint, linear, variable
from tests.exact.polyhedral import polyhedral, random_data, random_row, solved
from tests.exact.rational import is_double


def power(rng, low, high):
    return Fraction(2) ** rng.randint(low, high)


def large(rng, digits):
    return rng.choice([10 ** rng.randint(3, digits), 2 ** rng.randint(10, digits * 10 // 3)])


def lp(rng, prefix="x"):
    return polyhedral(rng, prefix, quadratic=False)


def qp(rng, prefix="x"):
    return polyhedral(rng, prefix, quadratic=True)


def socp(rng, prefix="x"):
    return ball(rng, prefix) if rng.random() < 0.2 else planted(rng, prefix, semidefinite=False)


def sdp(rng, prefix="x"):
    return standard_form(rng, prefix) if rng.random() < 0.5 else planted(rng, prefix, semidefinite=True)


def ordinary(rng, prefix="x"):
    return rng.choice([lp, lp, qp, qp, socp, sdp])(rng, prefix)


def loose_bounds(rng, prefix="x"):
    if rng.random() < 0.8:
        return changes.with_loose_bounds(rng, ordinary(rng, prefix))
    # Here a far bound may be all that keeps the problem bounded.
    names, objective, constraints = random_data(rng, prefix, quadratic=rng.random() < 0.5)
    far = [constraint("nonneg", large(rng, 12) + rng.choice([1, -1]) * variable(name)) for name in names]
    return solved(rng, names, objective, constraints + far)


def big_m(rng, prefix="x"):
    if rng.random() < 0.5:
        return changes.with_big_m(rng, ordinary(rng, prefix), f"{prefix}s")
    # Here the dear variable may or may not be used.
    names, objective, constraints = random_data(rng, prefix, quadratic=rng.random() < 0.3)
    dear = variable(rng.choice(names))
    objective.append(linear(10 ** rng.randint(4, 12) * dear))
    return solved(rng, names, objective, [constraint("nonneg", dear), *constraints])


def offsets(rng, prefix="x"):
    block = ordinary(rng, prefix)
    if rng.random() < 0.3:
        return changes.with_constant(block, rng.choice([1, -1]) * large(rng, 12))
    moved = rng.sample(list(block.units), rng.randint(1, len(block.units)))
    block = changes.shifted(block, {name: rng.choice([1, -1]) * large(rng, 8) for name in moved})
    if rng.random() < 0.5:  # the costs lose their constants, so the optimum is as large as the offsets
        constant = sum(t.weight * t.rows[0].constant for t in block.objective if t.kind == "linear")
        objective = tuple(t.mapped(Affine.homogeneous) if t.kind == "linear" else t for t in block.objective)
        value = block.optimum - constant
        return replace(block, objective=objective, optimum=value, dual_optimum=value)
    return block


def zero_optima(rng, prefix="x"):
    if rng.random() < 0.3:  # least squares with an exact fit
        names = [f"{prefix}{j}" for j in range(rng.randint(1, 3))]
        fit = {name: rng.randint(-3, 3) * rng.choice([1, 1, 1000, 10**6]) for name in names}
        rows = [random_row(rng, names) for _ in range(rng.randint(1, 4))]
        block = solved(rng, names, [Term("squares", tuple(row - row(fit) for row in rows))], [])
    else:
        block = ordinary(rng, prefix)
        if rng.random() < 0.5:
            block = changes.shifted(block, {name: -value for name, value in block.minimiser.items()})
        block = changes.with_constant(block, -block.optimum)
    block = changes.scaled_objective(block, rng.choice([1, power(rng, -30, 30)]))
    return changes.with_loose_bounds(rng, block) if rng.random() < 0.4 else block


def tiny_constants(rng, prefix="x"):
    if rng.random() < 0.5:
        factor = power(rng, -52, -15)
        block = changes.magnified(ordinary(rng, prefix), factor)
        return changes.scaled_objective(block, rng.choice([1, factor, factor**2]))
    # Tiny numbers beside ordinary ones, though well above their last digits. They can decide feasibility.
    names, objective, constraints = random_data(rng, prefix, quadratic=rng.random() < 0.5)
    nudged = [
        constraint(c.cone, c.rows[0] + rng.choice([-1, 0, 1]) * power(rng, -34, -17)) for c in constraints
    ]
    if rng.random() < 0.5:
        objective.append(linear(rng.choice([1, -1]) * power(rng, -34, -17) * variable(rng.choice(names))))
    return solved(rng, names, objective, nudged)


def units(rng, prefix="x"):
    block = ordinary(rng, prefix)
    block = changes.scaled_variables(block, {name: power(rng, -15, 15) for name in block.units})
    block = changes.scaled_rows(block, [power(rng, -10, 10) for _ in block.constraints])
    return changes.scaled_objective(block, power(rng, -20, 20))


def _disguised(rng, block):
    block = changes.sheared(rng, block) if rng.random() < 0.4 else block
    shifts = {name: rng.choice([0, 0, 1, -3, Fraction(1, 2**20), 64]) for name in block.units}
    return rotated(rng, changes.shifted(block, shifts))


def faces(rng, prefix="x"):
    finite, _ = closed_forms(rng, prefix)
    return _disguised(rng, padded(rng, prefix) if rng.random() < 0.15 else rng.choice([*finite.values()]))


def no_optimum(rng, prefix="x"):
    if rng.random() < 0.45:
        _, infinite = closed_forms(rng, prefix)
        return _disguised(rng, rng.choice([*infinite.values()]))
    quadratic, feasible = rng.random() < 0.3, rng.random() < 0.4
    while (block := solved(rng, *random_data(rng, prefix, quadratic=quadratic, feasible=feasible))).regular:
        pass
    if rng.random() < 0.3:
        block = changes.shifted(block, {rng.choice(list(block.units)): large(rng, 8)})
    elif rng.random() < 0.3:
        block = changes.magnified(block, power(rng, -40, 30))
    return changes.scaled_objective(block, rng.choice([1, 1, power(rng, -30, 30)]))


def _together(rng, parts):
    model = Model(tuple(parts), constant=rng.choice([ZERO, ZERO, ZERO, Fraction(large(rng, 12))]))
    if model.regular and rng.random() < 0.5:
        row = sum(rng.choice([1, -1]) * variable(rng.choice(list(part.units))) for part in parts)
        return replace(model, links=(changes.slack_row(rng, row, model.minimiser),))
    return model


def blocks(rng):
    """An ordinary block beside a huge or a tiny one."""
    sign = rng.choice([1, -1])
    other = changes.magnified(ordinary(rng, "y"), rng.choice([1, power(rng, 10, 30) ** sign]))
    return _together(rng, [ordinary(rng), changes.scaled_objective(other, power(rng, 10, 40) ** sign)])


def mixed(rng):
    """Two blocks from any families."""
    kinds = [ordinary, loose_bounds, big_m, offsets, zero_optima, tiny_constants, units, faces, no_optimum]
    return _together(rng, [rng.choice(kinds)(rng, prefix) for prefix in "xy"])


WELL_SCALED = (lp, qp, socp, sdp)
AWKWARD = (loose_bounds, big_m, offsets, zero_optima, blocks, tiny_constants, units, faces, no_optimum, mixed)
FAMILIES = {family.__name__: family for family in (*WELL_SCALED, *AWKWARD)}


def family_of(seed):
    return list(FAMILIES)[seed % len(FAMILIES)]


def draw(rng, family):
    """A model whose every datum is a double, so that cvxpy is given exactly the problem that was solved."""
    while True:
        drawn = FAMILIES[family](rng)
        model = replace(drawn if isinstance(drawn, Model) else Model((drawn,)), maximise=rng.random() < 0.3)
        rows = [row for part in (*model.objective, *model.constraints) for row in part.rows]
        data = [number for row in rows for number in (row.constant, *row.coefficients.values())]
        data += [term.weight for term in model.objective]
        if all(map(is_double, data)) and any(term.names for term in (*model.objective, *model.constraints)):
            return model
