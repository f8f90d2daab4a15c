"""Draw the smooth curves that could lie behind a run's accuracies.

A curve is a level, a rise that saturates, and perhaps a drift that does not, up or down. What was
measured differs from it in two ways. The items are a sample, whose errors carry over from step to
step, and the spread over functions gives their covariance. Each checkpoint also wobbles on all
items at once, by an amount that only the misfit reveals. Every shape and every size of wobble on
a grid is weighted by its evidence, so that doubt about either widens the result. A mean over
seeds is uncertain in a third way, by as much as the seeds' own curves differ.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cruxtune.analysis.plateau.history import Floats, History

HORIZON = 2
"""Curves are followed to this many times the last evaluated step, and no further."""

_MOST_EVALUATIONS = 50
"""More cost much and add little, since close checkpoints wobble together."""
_DRAWS = 2000
_SEED = 0
_PACES = np.geomspace(0.02, 2, 18)
"""When the rise is two thirds done, as a share of the run."""
_SHARPNESSES = (0.6, 1.0, 1.6, 3.0)
_CORNERS = np.linspace(0.2, 0.9, 15)
"""When a straight rise ends."""
_LEVEL_SPREAD, _RISE_SPREAD = 100.0, 30.0
_DRIFT_SPREADS = (4.0, 16.0)
"""These are the standard deviations of the priors, in points."""
_WOBBLES = np.geomspace(0.2, 12, 8)
_USUAL_WOBBLE = 0.7
_PERSISTENCES = (0.0, 0.6)
"""The correlation between the wobbles of neighbouring evaluations."""


@dataclass(frozen=True, eq=False)
class Trend:
    evaluated: tuple[int, ...]
    """The steps that the fit rests on."""
    steps: Floats
    """Those, then as many more up to the horizon."""
    curves: Floats
    """Equally likely curves in percent, one to a row, with a column for each of `steps`."""

    def at(self, step: float) -> Floats:
        right = int(np.clip(np.searchsorted(self.steps, step), 1, len(self.steps) - 1))
        share = (step - self.steps[right - 1]) / (self.steps[right] - self.steps[right - 1])
        levels: Floats = (1 - share) * self.curves[:, right - 1] + share * self.curves[:, right]
        return levels

    def band(self) -> Floats:
        """Three rows: the low end, the middle and the high end at each evaluated step."""
        return np.quantile(self.curves[:, : len(self.evaluated)], (0.025, 0.5, 0.975), axis=0)

    def most_gained(self, start: float, end: float) -> Floats:
        """Each curve's largest climb between two steps, which may start from a dip."""
        between = self.curves[:, (start < self.steps) & (self.steps < end)]
        stretch = np.column_stack([self.at(start), between, self.at(end)])
        climbs: Floats = (stretch - np.minimum.accumulate(stretch, axis=1)).max(axis=1)
        return climbs


def fit_trend(history: History) -> Trend:
    history = _thinned(history)
    seen, last = len(history.steps), history.steps[-1]
    steps = np.concatenate([history.steps, np.linspace(last, HORIZON * last, seen + 1)[1:]])
    shapes = _shapes(steps / last)
    noises, log_prior = _noises(history)

    # Axes: noise, shape, step, coefficient. Each coefficient's prior is a standard normal.
    roots = np.linalg.cholesky(noises)
    whiten = np.linalg.inv(roots)
    design = whiten[:, None] @ shapes[:, :seen]
    measured = whiten @ (history.scores.mean(axis=0) - 50)
    factors = np.linalg.cholesky(design.mT @ design + np.eye(shapes.shape[-1]))
    projected = np.linalg.solve(factors, design.mT @ measured[:, None, :, None])[..., 0]
    log_evidence = (
        ((projected**2).sum(axis=-1) - (measured**2).sum(axis=-1)[:, None]) / 2
        - _log_determinant(factors)
        - _log_determinant(roots)[:, None]
    )
    log_weights = log_evidence + log_prior[:, None]
    weights = np.exp(log_weights - log_weights.max()).ravel()

    random = np.random.default_rng(_SEED)
    chosen = random.choice(weights.size, _DRAWS, p=weights / weights.sum())
    noise, shape = np.unravel_index(chosen, log_weights.shape)
    scattered = projected[noise, shape] + random.standard_normal((_DRAWS, shapes.shape[-1]))
    coefficients = np.linalg.solve(factors[noise, shape].mT, scattered[..., None])
    curves = 50 + (shapes[shape] @ coefficients)[..., 0]
    if len(history.runs) > 1:
        curves += _seed_errors(history, random)
    return Trend(history.steps, steps, np.clip(curves, 0, 100))


def _seed_errors(history: History, random: np.random.Generator) -> Floats:
    """Draws of how far the mean of these seeds' curves is from that of all seeds: Student's t."""
    own = np.array([fit_trend(run).curves.mean(axis=0) for run in history.runs])
    count = len(own)
    weights = random.standard_normal((_DRAWS, count))
    weights /= np.sqrt(count * random.chisquare(count - 1, (_DRAWS, 1)))
    errors: Floats = weights @ (own - own.mean(axis=0))
    return errors


def _thinned(history: History) -> History:
    count = len(history.steps)
    kept = np.linspace(0, count - 1, min(count, _MOST_EVALUATIONS)).round().astype(int).tolist()
    steps = tuple(history.steps[index] for index in kept)
    return replace(history, steps=steps, scores=history.scores[:, kept])


def _shapes(time: Floats) -> Floats:
    """The level, rise and drift of each shape at each time, which is 1 at the run's end."""
    rises = [-np.expm1(-((time / pace) ** power)) for pace in _PACES for power in _SHARPNESSES]
    rises += [np.minimum(time / corner, 1) for corner in _CORNERS]
    # A drift slows down, keeps its pace, or sets in halfway.
    trends = (np.log1p(20 * time) / np.log(21), time, 2 * np.maximum(time - 0.5, 0))
    drifts = [0 * time, *(spread * trend for trend in trends for spread in _DRIFT_SPREADS)]
    level = np.full_like(time, _LEVEL_SPREAD)
    shapes = np.array([(level, _RISE_SPREAD * rise, drift) for rise in rises for drift in drifts])
    return shapes.mT


def _noises(history: History) -> tuple[Floats, Floats]:
    """The covariance of the measured accuracies under each kind of wobble, and its log prior."""
    errors = _deviations(history)
    functions, steps = errors.shape
    covariance = errors.T @ errors
    # With many steps for its functions a covariance shows patterns that are not there.
    shared = (covariance.sum() - covariance.trace()) / (steps * (steps - 1))
    plain = shared + (covariance.trace() / steps - shared) * np.eye(steps)
    covariance += steps / (steps + functions) * (plain - covariance)
    # As if one more function had changed at each step: to see no change is no proof of none.
    covariance += (100 / functions) ** 2 * np.eye(steps)
    apart = np.abs(np.subtract.outer(np.arange(steps), np.arange(steps)))
    noises = [covariance + size**2 * kept**apart for size in _WOBBLES for kept in _PERSISTENCES]
    log_prior = -(np.log(_WOBBLES / _USUAL_WOBBLE) ** 2) / 2
    return np.array(noises), np.repeat(log_prior, len(_PERSISTENCES))


def _deviations(history: History) -> Floats:
    """What each function adds to the error of each step's accuracy."""
    rows = {function: row for row, function in enumerate(dict.fromkeys(history.functions))}
    totals = np.zeros((len(rows), len(history.steps)))
    centred = history.scores - history.scores.mean(axis=0)
    np.add.at(totals, [rows[function] for function in history.functions], centred)
    return totals / len(centred)


def _log_determinant(triangles: NDArray[np.floating[Any]]) -> Floats:
    total: Floats = np.log(np.diagonal(triangles, axis1=-2, axis2=-1)).sum(axis=-1)
    return total
