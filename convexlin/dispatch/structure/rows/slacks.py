"""Slack variables go by Fourier–Motzkin: a bound on t, scaled so that t cancels, is added to each user of t.

An equation is substituted. For t ≥ a₀, a₁, … the cost c·t becomes c·a₀ + Σ c·max(0, aₖ − a₀), and a rising
g(t) becomes Σ g(aₖ). The first is right only if no two of a₁, a₂, … exceed a₀ at the optimum, and the second
if g is flat at all but one, as in the ε-insensitive loss. The check will tell. Then the next attempt takes
for a₀ the largest bound at that answer, and for g(t) it takes g(a₀) + Σ g′·max(0, aₖ − a₀).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from convexlin.dispatch.structure.answer import Start
from convexlin.dispatch.structure.rows.pieces import MANY, Elimination, Pieces, Transfer, selected
from convexlin.duality.atoms.entropy import Exp, Softplus
from convexlin.duality.atoms.piecewise import Kink
from convexlin.duality.atoms.powers import AbsPower
from convexlin.duality.program.affine import Array
from convexlin.duality.program.entries import Entries

MOST_IN_A_ROW, MOST_ROUNDS = 3, 6


class _Roles(NamedTuple):
    """Of the entries of the slacks that go in one round."""

    entries: Entries
    is_bound: Array
    is_lone: Array  # in a piece that holds nothing else
    is_negative: Array  # its slack is bounded from above
    substitutes: bool  # then the one bound of each is an equation


def eliminate_slacks(pieces: Pieces, last: Start | None = None) -> None:
    """`last` has the point and the multipliers of an attempt that was not right."""
    _remove_tangents(pieces)
    for _ in range(MOST_ROUNDS):
        if (roles := _roles(pieces)) is None:
            return
        gone, arguments = _marked(roles.entries.columns, pieces.program.width), pieces.arguments
        mixing, size, bounds = _plan(pieces, roles, last)
        arguments = arguments._replace(columns=selected(arguments.columns, ~gone[arguments.columns.columns]))
        if pieces.eliminations or not pieces.program.is_output[gone].all():  # the checker fills in outputs
            at, columns, values = (part[bounds] for part in roles.entries)
            picks = Entries(np.arange(len(at)), at, np.where(roles.is_negative[bounds], 1.0, -1.0) / values)
            pieces.eliminations.append(
                Elimination(arguments.mixed(picks, len(at)), columns, roles.is_negative[bounds])
            )
        del roles, bounds
        pieces.arguments = arguments.mixed(mixing, size)


def _remove_tangents(pieces: Pieces) -> None:
    """A smooth g(t + γ), for t = pos(a) or abs(a), is a cost on t plus a function that is flat up to 0."""
    program, (at, columns, _) = pieces.program, pieces.arguments.columns
    for term in program.terms:
        if isinstance(term.rule, Exp | Softplus) and program.uses_outputs(term):
            members, is_kink = pieces.of(term), np.zeros(program.width, bool)
            for kink in (own for own in program.terms if isinstance(own.rule, Kink)):
                is_kink[kink.outputs] = True
            counts = (np.bincount(at, weights, len(pieces))[members] for weights in (None, is_kink[columns]))
            if (
                all((own == 1).all() for own in counts)
                and not (_varies(pieces)[members] | program.nested[term.outputs]).any()
            ):
                moves = Entries(members, term.outputs, term.rule.gradient(pieces.arguments.offset[members]))
                pieces.transfer(Transfer(pieces.arguments, moves, members[:0]))
                pieces.floored.append(term)


def _roles(pieces: Pieces) -> _Roles | None:
    program, arguments, width = pieces.program, pieces.arguments, pieces.program.width
    at, columns, values = entries = selected(arguments.columns, pieces.is_slack[arguments.columns.columns])
    if len(at) < MANY:
        return None
    low, high, softness = pieces.shapes
    slacks_in, cost = np.bincount(at, minlength=len(pieces)), pieces.cost
    hard = ((softness == 0) & (high == np.inf) & (pieces.outputs < 0))[at]
    equal, is_lone = hard & (low < 0)[at], ((slacks_in == 1) & ~_varies(pieces))[at]
    unfit = _marked(columns[(slacks_in > MOST_IN_A_ROW)[at]], width)
    if substitutes := bool(equal.any() and (equal & ~unfit[columns]).any()):
        is_negative, is_bound = np.zeros(len(at), bool), _one_of(columns, width, equal) == np.arange(len(at))
    else:
        is_negative = ((cost < 0) | ((cost == 0) & ~_marked(columns[hard & (values < 0)], width)))[columns]
        is_bound = hard & ((values < 0) != is_negative)
        if len(users := np.flatnonzero(~is_bound)):
            own, used = at[users], columns[users]
            unfit |= np.bincount(used, minlength=width) > 1
            # g(max(a₀, a₁)) is a sum only if g is flat up to its kink, or there is one bound.
            flat = ~np.isnan(softness[own])
            for term in program.terms:
                if not flat.all() and (isinstance(term.rule, AbsPower) or term in pieces.floored):
                    flat |= (pieces.origins[own] >= term.rows.start) & (pieces.origins[own] < term.rows.stop)
            if not flat.all():
                single = np.bincount(columns[is_bound], minlength=width)[used] == 1
                flat |= single & (low[own] == 0) & ((values[users] > 0) != is_negative[users])
            unfit[used[~(flat & (hard[users] | is_lone[users] | (cost == 0)[used]))]] = True
    chosen = _marked(columns[is_bound], width) & ~unfit
    if slacks_in.max() > 1:  # of the columns that share a piece, one goes first
        owners = np.full(len(pieces), width)
        np.minimum.at(owners, at[chosen[columns]], columns[chosen[columns]])
        chosen[columns[owners[at] != columns]] = False
    if not (kept := chosen[columns]).any():
        return None
    return _Roles(selected(entries, kept), is_bound[kept], is_lone[kept], is_negative[kept], substitutes)


def _plan(pieces: Pieces, roles: _Roles, last: Start | None) -> tuple[Entries, int, Array]:
    """Changes all of `pieces` but its arguments. Gives those as sums of the old, and the slacks' bounds."""
    (at, columns, values), is_bound, width = roles.entries, roles.is_bound, pieces.program.width
    bounds, is_priced = np.flatnonzero(is_bound), (pieces.cost != 0)[columns]
    base, rates = _one_of(columns, width, is_bound, is_bound & roles.is_lone), None
    if roles.substitutes:
        users, others, partners = np.flatnonzero(~is_bound), bounds[:0], base[~is_bound]
    else:
        user = _one_of(columns, width, ~is_bound)
        is_used = is_bound & (user >= 0)
        pieces.is_exact &= bool(np.bincount(columns[bounds], 1.0 + is_used[bounds]).max() <= 2)
        if last is not None and (in_doubt := _in_doubt(pieces, roles, user)).any():
            s = pieces.values(last[0])
            slack, least = np.where(is_bound, -s[at] / np.abs(values), np.inf), np.full(width, np.inf)
            y = last[1][pieces.origins[at]] * np.abs(values)  # of bounds that tie, the one that bears most
            slack = np.where(slack <= 1e-9 * slack[bounds].mean(), -y - np.abs(y).max(), slack)
            np.minimum.at(least, columns, slack)
            base = np.where(in_doubt, _one_of(columns, width, slack == least[columns]), base)
            rates = np.where(in_doubt & is_used, np.abs(values[user]) * _slopes(pieces, at[user], s), 0.0)
            is_used &= ~in_doubt | (base == np.arange(len(at)))
        is_other = is_bound & (is_priced if rates is None else is_priced | (rates > 0))
        users, partners = user[is_used], np.flatnonzero(is_used)
        others = np.flatnonzero(is_other & (base != np.arange(len(at))))
    first, second = np.append(users, others), np.append(partners, base[others])
    same, ratios = np.flatnonzero(~_marked(at, len(pieces))), -values[first] / values[second]
    sources = np.append(same, at[first])
    size, shapes, payers = len(sources), pieces.shapes.take(sources, axis=1), pieces.payers[sources]
    kinks = slice(size - len(others), size)
    shapes[1, kinks], payers[kinks] = 1 / np.abs(values[others]), columns[others]
    if rates is not None:
        shapes[1, kinks] *= (rates + np.abs(pieces.cost[columns]))[others]
        payers[kinks], pieces.transfers = -1, None
    if not roles.substitutes:  # a slack would rather rest where its function is least, so that is a bound too
        (low, high, _), rises = shapes[:, len(same) : len(same) + len(users)], ratios[: len(users)] > 0
        bounds = np.append(bounds, users[np.where(rises, low < 0, high > 0)])
        low[:], high[:] = np.where(rises, np.maximum(low, 0), low), np.where(rises, high, np.minimum(high, 0))
    if len(priced := np.flatnonzero((base == np.arange(len(at))) & is_priced)):
        moves = Entries(at[priced], columns[priced], -1 / values[priced])
        pieces.transfer(Transfer(pieces.arguments, moves, moves.columns))
    pieces.shapes, pieces.origins, pieces.outputs = shapes, pieces.origins[sources], pieces.outputs[sources]
    pieces.payers, new = payers, np.append(np.arange(size), np.arange(len(same), size))
    return Entries(new, np.append(sources, at[second]), np.append(np.ones(size), ratios)), size, bounds


def _in_doubt(pieces: Pieces, roles: _Roles, user: Array) -> Array:
    """The entries of slacks with a cost and three bounds, or two in a loss that may not be flat at zero."""
    (_, columns, values), own = roles.entries, roles.entries.rows[user]
    counts = np.bincount(columns, roles.is_bound)[columns]
    is_loss = (user >= 0) & (pieces.payers[own] >= 0) & (pieces.shapes[2, own] >= 0)
    is_flat = roles.is_lone[user] & (pieces.arguments.offset[own] * values[user] <= 0)
    return np.where(is_loss & ~is_flat, counts > 1, (counts > 2) & (is_loss | (user < 0)))


def _slopes(pieces: Pieces, members: Array, s: Array) -> Array:
    """Their sizes, with the prices in them; on a kink, the larger."""
    (low, high, softness), s, payers = pieces.shapes[:, members], s[members], pieces.payers[members]
    slopes = np.clip(np.where(softness > 0, s / softness, np.where(s < -1e-9, low, high)), low, high)
    return np.abs(slopes * (pieces.cost + pieces.paid)[payers])


def _varies(pieces: Pieces) -> Array:
    """The pieces that hold more than slacks."""
    program, (rows, columns, _) = pieces.program, pieces.arguments
    has_variables = _marked(pieces.explicit.rows, program.height)
    for block in program.blocks:
        for product in block.arguments.products:
            has_variables[block.rows][product.rows] = True
    found = _marked(rows.rows[has_variables[rows.columns]], len(pieces))
    found[columns.rows[~pieces.is_slack[columns.columns]]] = True
    return found


def _marked(places: Array, size: int) -> Array:
    found = np.zeros(size, bool)
    found[places] = True
    return found


def _one_of(columns: Array, width: int, *marks: Array) -> Array:
    """For each entry, one of its column's marked ones, or −1. A later mark takes precedence."""
    found = np.full(width, -1)
    for chosen in map(np.flatnonzero, marks):
        found[columns[chosen]] = chosen
    return found[columns]
