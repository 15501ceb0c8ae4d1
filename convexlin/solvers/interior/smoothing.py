"""Where many rows' kinks lie at the optimum, from Newton steps with corners that are rounded less and less.

A row is in its corner if |u| < width/2, where u is s over the geometric mean of its reach and the usual one.
Its multiplier is then low + (high − low)·(u/width + ½), and only such rows have curvature. The rows nearest
their kinks at the end start the band.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable

import numpy as np
from scipy.linalg.lapack import dposv

from convexlin import deadline
from convexlin.solvers.compiling import kernel
from convexlin.solvers.data.float32 import Float32Design, pays
from convexlin.solvers.data.scores import Scores
from convexlin.solvers.interior.band import Band, BandedRows, band_size, least
from convexlin.solvers.interior.problem import Array, Quality
from convexlin.solvers.interior.system import FEW_VARIABLES
from convexlin.solvers.losses.piecewise import Piecewise
from convexlin.solvers.losses.smooth import Loss
from convexlin.solvers.threads import total

MAX_STEPS = 60
ROWS_PER_VARIABLE = 20  # in a sampled Hessian
SETTLED = 0.22  # a step that moves the corners' rows by this share of the width ends it
STEADY = 0.45  # the length from which a step bears its model out
NARROWING = 0.1, 0.3  # the least and the most that is kept of a width; the less the rows moved, the less
# Shares of the first width. Below the first, corners that stay full hold rows on their kinks, as at w = 0.
CROWDED, LEAST_WIDTH = 0.03, 1e-6
DAMPING = 0.005  # of the Hessian of all the rows, so that no direction is without curvature
JITTER = 1e-10  # lest repeated columns make the Hessian singular

Observer = Callable[[Array, float, Array, Array], None]  # is given x, and the rows' value, y and gradient


class Smoothing:
    """Gives a `Band` its rows, for the `kinked` blocks. Their intervals must be finite.

    The `smooth` blocks take part in the steps. A kinked one joins them if its own corners are wide enough.
    """

    def __init__(
        self,
        band: Band,
        kinked: dict[int, tuple[Scores, Piecewise]],
        smooth: dict[int, tuple[Scores, Loss]],
        x: Array,
        observe: Observer | None = None,
    ) -> None:
        self.band, self.x, self.steps, self._observe = band, x.copy(), 0, observe
        self.kinked, self.smooth = dict(kinked), dict(smooth)
        self.s = {k: scores(x) for k, (scores, _) in smooth.items()}
        self._is_steady = True  # until a step falls far short of its model, as rare features make it
        self.banded: dict[int, BandedRows] = {}
        self.first_hessian: Array | None = None
        self._constraints, self._rough = band.blocks, {k: scores for k, (scores, _) in kinked.items()}
        self._wanted = band_size(len(x)) // 2 * max(scores.repeats for scores in self._rough.values())

    def locate(self, *, is_near: bool) -> None:
        """Near the optimum, the band is tried at once."""
        if not is_near:
            self._coarsen()
        self._lay_out()
        self._first = self.width = (
            1.5 * self._width_for(0.8 * len(self._s)) or 2 * self._width_for(np.inf) or 1.0
        )
        if is_near:
            self.width = max(self._width_for(self._wanted), LEAST_WIDTH * self._first)
            if not self._release_soft_blocks() or self._try_band(0.0):
                return
            self.width = max(self._width_for(min(8 * self._wanted, len(self._s) / 2)), CROWDED * self._first)
            self._coarsen()
        self._overall = self._hessian((self._high - self._low) * self._inverse, None)
        if any(loss.softness[0] for _, loss in self.kinked.values()):
            self.first_hessian = self._overall / self._first + self._smooth_model()[0]
        crowded, before = CROWDED * self._first, np.inf
        while self.steps < MAX_STEPS and self._release_soft_blocks() and (outcome := self._step()):
            movement, count, spread = outcome
            if (excess := count / self._wanted) <= 1.6:
                if movement < SETTLED:
                    break
            elif count > 0.7 * before and self.width < crowded:
                if movement * excess < 0.1:  # a few rows must absorb the error of them all
                    if self.width < LEAST_WIDTH * self._first:
                        break
                    if self._try_band(self.width):
                        return
                    crowded = CROWDED * self.width
            elif movement < SETTLED * (excess**0.5 if self._is_steady else 1):
                factor = max(min(max(movement, NARROWING[0]), NARROWING[1]), 0.8 / excess)
                before = count if factor < 0.5 else np.inf
                self.width *= factor * min(max(4 * spread, 0.1), 1.0)  # as the rows may not fill the corners
        if self.kinked:
            self._make_band(self.width)

    def _coarsen(self) -> None:
        for k, scores in self._rough.items():
            if pays(scores.design):
                self._rough[k] = copy.copy(scores)
                self._rough[k].design = Float32Design(scores.design)

    def _lay_out(self) -> None:
        """All the kinked rows end to end, with s counted from the middle of the corner."""
        parts: list[tuple[Array, ...]] = []
        self._places: dict[int, slice] = {}
        for k, (scores, loss) in self.kinked.items():
            s, first = scores(self.x), sum(len(part[0]) for part in parts)
            if loss.softness[0]:
                s -= loss.softness * (loss.low + loss.high) / 2
            inverse = len(s) / scores.reach.sum() / scores.reach
            parts.append((s, np.sqrt(inverse, out=inverse), loss.low, loss.high))
            self._places[k] = slice(first, first + len(s))
        joined: Iterable[Array] = (
            map(np.concatenate, zip(*parts, strict=True)) if len(parts) > 1 else parts[0]
        )
        self._s, self._inverse, self._low, self._high = joined
        self._last: tuple[Array, Array] | None = None  # multipliers, and their gradient
        self._y, self._curvatures = np.empty(len(self._s)), np.empty(len(self._s))

    def _width_for(self, count: float) -> float:
        """At which about so many rows are in their corners, from a sample."""
        every = slice(None, None, int(min(count, len(self._s)) / 100) | 1)
        distances = np.sort(np.abs(self._s[every] * self._inverse[every]))
        return 2 * float(distances[int(min(count / len(self._s) * len(distances), len(distances) - 1))])

    def _release_soft_blocks(self) -> bool:
        """Says whether any kinked one is left."""
        for k, (scores, loss) in list(self.kinked.items()):
            if loss.softness[0]:
                every = slice(None, None, len(scores) // 100 | 1)
                widths = loss.softness[every] * (loss.high[every] - loss.low[every]) / scores.reach[every]
                if self.width <= 4 * np.median(widths):
                    self.smooth[k], self.s[k] = self.kinked.pop(k), scores(self.x)
                    if self.kinked:
                        self._lay_out()
        return bool(self.kinked)

    def _hessian(self, curvatures: Array, count: int | None) -> Array:
        H = np.zeros((len(self.x), len(self.x)))
        for k, place in self._places.items():
            scores = self._rough[k]
            samples = ROWS_PER_VARIABLE * (scores.design.size + 10.0)
            scores.add_gram(H, curvatures[place], samples if count is None or count > samples else None)
        return H

    def _gradient(self, count: int) -> Array:
        """From the last one if few multipliers can have changed, since the exact products skip zeros."""
        if self._last:
            change = np.subtract(self._y, self._last[0], out=self._last[0])
            parts = [self._last[1], *(self.kinked[k][0].tdot(change[at]) for k, at in self._places.items())]
        else:
            parts = [self._rough[k].tdot(self._y[at]) for k, at in self._places.items()]
        gradient, self._last = total(parts), None
        if 8 * count < len(self._s) and len(self.x) > FEW_VARIABLES:
            self._last = self._y.copy(), gradient
        return gradient

    def _smooth_model(self) -> tuple[Array | float, Array | float, float]:
        """The smooth blocks' Hessian, gradient and value."""
        if not self.smooth:
            return 0.0, 0.0, 0.0
        H, g, value = np.zeros((len(self.x), len(self.x))), np.zeros(len(self.x)), 0.0
        for k, (scores, loss) in self.smooth.items():
            own = loss.at(self.s[k])
            loss.add_hessian(H, scores, own.curvatures, ROWS_PER_VARIABLE * (scores.design.size + 10.0))
            g, value = g + scores.tdot(own.slopes), value + own.value
        return H, g, value

    def _step(self) -> tuple[float, int, float] | None:
        """How far the corners' rows moved, how many are left, and their spread, in widths; or None."""
        deadline.check()
        self.steps, band, small, x = self.steps + 1, self.band, self.band.small, self.x
        rows = self._s, self._inverse, self._low, self._high, self.width
        value, count, share, square = _multipliers(*rows, self._y, self._curvatures)
        gradient = self._gradient(count)
        if self._observe:
            self._observe(x, value, self._y, gradient)
        if 2 * count > len(self._s) and abs(share - count / len(self._s)) < 0.05:  # much like all the rows
            H = share / self.width * self._overall
        else:
            H = self._hessian(self._curvatures, count)
            H += DAMPING / (1 + 16 * square / self._first**2) * (share + 1 / len(self._s)) * self._overall
            H /= self.width
        smooth_H, g, smooth_value = self._smooth_model()
        H, whole = (H + smooth_H, gradient + g) if self.smooth else (H, gradient)
        if is_free := not (len(small.b) or band.blocks):
            normal = H + small.P
            diagonal = normal.ravel()[:: len(x) + 1]
            diagonal *= 1 + JITTER
            diagonal += 1e-300
            *_, step, failed = dposv(normal.T, -whole - small.q - small.P.dot(x), overwrite_a=True)
        else:
            found = band.minimise(H, whole, x, enough=Quality.NEAR)
            step, failed = found.step, found.quality == Quality.FAILED
        if failed:
            return None
        # The rest's slope at the full step balances the model's, and before that it is no larger.
        decrement = H.dot(step).dot(step) + (curvature := small.P.dot(step).dot(step))
        slope, limit = -gradient.dot(step) - decrement, np.inf if is_free else 1.0
        changes = {k: scores.dot(step) for k, (scores, _) in self.smooth.items()}
        if self.smooth:
            limit = self._trusted(changes, smooth_value, float(g @ step), decrement)
            curvature += np.dot(smooth_H, step) @ step
        parts = [self._rough[k].dot(step) for k in self._places]
        change = np.concatenate(parts) if len(parts) > 1 else parts[0]
        length, moves, left, spread = _line_search(*rows, change, slope, curvature, decrement, limit)
        x += length * step
        for k, own in changes.items():
            self.s[k] = self.s[k] + length * own
        self._is_steady &= length > STEADY
        movement = max(length, 0.5) * math.sqrt(moves / max(count, 1))
        # After a step of about the model's length, less is left to go.
        return movement * (0.6 if length > STEADY else 1.0), left, math.sqrt(spread / max(left, 1))

    def _trusted(self, changes: dict[int, Array], value: float, slope: float, decrement: float) -> float:
        """The length up to which the smooth blocks keep near their model."""
        for length in 0.3 ** np.arange(30):
            after = sum(
                loss.at(self.s[k] + length * changes[k]).value for k, (_, loss) in self.smooth.items()
            )
            if after - value - length * slope <= 0.9 * length * decrement + 1e-14 * abs(value):
                break
        return float(length)

    def _make_band(self, width: float) -> None:
        """With the multipliers that corners of this width give. With none, those that were free stay so."""
        y, distances, self._last, is_warm = self._y, self._curvatures, None, not width
        _multipliers(self._s, self._inverse, self._low, self._high, width or 1e-9 * self._first, y, distances)
        np.abs(self._s, out=distances)
        for k, place in self._places.items() if is_warm else ():
            if is_warm := is_warm and k in (last := self.band.kept.get("banded", ())):
                is_warm = last[k].carry_over(self.kinked[k], y[place], distances[place])
        for k, place in self._places.items():
            distances[place] /= self.kinked[k][0].reach
        nearest = least(distances, 2 * self._wanted).copy()
        forces = (self._high[nearest] - self._low[nearest]) / self._inverse[nearest]
        forces.sort()
        del self._s, self._inverse
        for k, place in self._places.items():
            is_own = (
                slice(None) if len(self.kinked) == 1 else (nearest >= place.start) & (nearest < place.stop)
            )
            first = nearest[is_own] - place.start
            self.banded[k] = BandedRows(*self.kinked[k], y[place], distances[place], first)
        self.band.blocks, self.band.is_warm = [*self._constraints, *self.banded.values()], is_warm
        self.band.kept["banded"] = self.banded
        self.band.distance, self.band.barrier = 0.3 * self.width, 0.1 * self.width * forces[len(forces) // 2]

    def _try_band(self, width: float) -> bool:
        """Keep it, unless more rows object than it would be quick to admit."""
        self._make_band(width)
        H, g, _ = self._smooth_model()
        found = self.band.minimise(H, g, self.x, 2 * self._wanted, np.inf if width else 10 * self.width)
        if found.quality > Quality.FAILED or self.band.is_infeasible:
            return True
        self.band.blocks, self.band.distance, self.band.barrier, self.banded = (
            self._constraints,
            None,
            None,
            {},
        )
        self._lay_out()
        return False


@kernel
def _multipliers(
    s: Array, inverse: Array, low: Array, high: Array, width: float, y: Array, curvatures: Array
) -> tuple[float, int, float, float]:
    """Writes y, and the curvatures times the width.

    Gives the rows' value without rounding, how many are in their corners, those rows' share of the curvature,
    and the mean of u².
    """
    value, count, part, whole, square, sharpness = 0.0, 0, 0.0, 0.0, 0.0, 1 / width
    for i in range(len(s)):
        u, span = s[i] * inverse[i], high[i] - low[i]
        share, end = u * sharpness, high[i] if u > 0 else low[i]
        inside = abs(share) < 0.5
        y[i] = low[i] + span * (share + 0.5) if inside else end
        curvatures[i] = own = span * inverse[i] if inside else 0.0
        value, count, square = value + end * s[i], count + inside, square + u * u
        part, whole = part + own, whole + span * inverse[i]
    return value, count, part / whole, square / len(s)


@kernel
def _line_search(
    s: Array,
    inverse: Array,
    low: Array,
    high: Array,
    width: float,
    change: Array,
    slope: float,
    curvature: float,
    decrement: float,
    limit: float,
) -> tuple[float, float, int, float]:
    """Move s to the zero of the piecewise linear derivative, by Newton's method in a bracket.

    `slope` and `curvature` are those of all but the rows, and the whole derivative starts at −decrement.
    Gives the length; the corners' squared changes in a full step; and the number of rows then in the corners,
    with their squared distances. All is in widths.
    """
    shortest, longest, length, sharpness = 0.0, np.inf, min(1.0, limit), 1 / width
    for _ in range(60):
        first, second, size = slope + length * curvature, curvature, 0.0
        for i in range(len(s)):
            scale, span = inverse[i] * sharpness, high[i] - low[i]
            share = (s[i] + length * change[i]) * scale + 0.5
            term = change[i] * (low[i] + span * (0.0 if share < 0.0 else 1.0 if share > 1.0 else share))
            first, size = first + term, size + abs(term)
            second += span * scale * change[i] * change[i] if abs(share - 0.5) < 0.5 else 0.0
        if not abs(first) > 0.05 * decrement + 1e-7 * size or (first < 0 and length == limit):
            break
        shortest, longest = (length, longest) if first < 0 else (shortest, length)
        length, last = min(length - first / second, 5.0 * length, limit), length
        if not shortest < length < longest:
            length = 0.5 * (shortest + longest)
        elif abs(first) < 0.4 * decrement and abs(length - last) < 0.3 * last:
            break
    moves, count, spread = 0.0, 0, 0.0
    for i in range(len(s)):
        scale = inverse[i] * sharpness
        moves += (change[i] * scale) ** 2 if abs(s[i] * scale) < 0.5 else 0.0
        s[i] = moved = s[i] + length * change[i]
        inside = abs(moved * scale) < 0.5
        count, spread = count + inside, spread + ((moved * scale) ** 2 if inside else 0.0)
    return length, moves, count, spread
