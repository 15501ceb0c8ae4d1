"""Whether a conflict is one, is irreducible, and is removed by the changes that it names."""

from fractions import Fraction
from math import isfinite

from tests.exact.model import constraint
from tests.exact.polyhedral import kkt_pair
from tests.exact.spelling import CONSTANT_SIDE


def _is_affine(c):
    return c.cone in ("nonneg", "zero")


def _can_hold(groups):
    rows = [c for group in groups for c in group]
    names = sorted(set().union(*(c.names for c in rows)))
    return kkt_pair(names, [], rows) is not None if names else all(c.holds({}) for c in rows)


def _named(written, row):
    if written.form not in (">=", "<=", "==", "NonNeg"):
        return list(written.constraints)
    return [c for c, place in zip(written.constraints, written.places, strict=True) if place == row]


def conflict_faults(case):
    conflict, model, written = case.report.conflict, case.model, case.spelling.written
    if conflict is None:
        return
    groups = [_named(written[row.label], row.row) if row.label in written else [] for row in conflict.rows]
    if not all(groups):
        yield f"{dict(conflict)} names a row that does not exist"
    elif all(_is_affine(c) for group in groups for c in group):
        yield from _affine_conflict(conflict, groups, written)
    else:
        named = {id(c) for group in groups for c in group}
        involved = [b for b in model.blocks if named & set(map(id, b.constraints))]
        if all(b.feasible or b.minimiser for b in involved):
            yield f"{dict(conflict)} can all hold"
        elif conflict.irreducible and len(involved) > 1:
            yield f"{dict(conflict)} spans independent blocks, so it is not irreducible"


def _affine_conflict(conflict, groups, written):
    if _can_hold(groups):
        yield f"{dict(conflict)} can all hold"
        return
    for k, row in enumerate(conflict.rows if conflict.irreducible else ()):
        rest = groups[:k] + groups[k + 1 :]
        if not _can_hold(rest):
            yield f"{dict(conflict)} is a conflict without {row.label}[{row.row}] too"
        elif isfinite(row.change):
            shift = Fraction(row.change) * (
                CONSTANT_SIDE[written[row.label].form] if row.has_constant_side else -1
            )
            short, ample = (
                _can_hold([*rest, [constraint(c.cone, c.rows[0] - share * shift) for c in groups[k]]])
                for share in (Fraction(999, 1000), Fraction(1001, 1000))
            )
            # A conflict of equations alone is removed by one shift only, which rounding misses.
            if short or not (ample or all(c.cone == "zero" for group in groups for c in group)):
                yield f"{row.change} is not the least change of {row.label}[{row.row}] that removes it"
