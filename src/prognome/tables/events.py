"""How well chances sort people: ROC curves, the calls at one cut, and decision curves."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from prognome.engine.references import MEAN
from prognome.inference.scoring import Pair, Scored
from prognome.stats.classification import (
    CHOOSING_ALL,
    CHOOSING_NONE,
    RATES,
    THRESHOLDS,
    benefit_of_choosing,
    confusion,
    rate_terms,
    roc,
)
from prognome.stats.estimates import MIN_JACKKNIFED, MOST_INFLATION, Estimate, wilson, worth
from prognome.stats.metrics import odds_lead

_OF_DECISIONS = ["event", "threshold", "strategy", "net_benefit", "lead", "lead_low", "lead_high"]


def event_tables(scored: Scored, *, intervals: bool = True) -> dict[str, pd.DataFrame]:
    """Return every event's decision curve, and the :func:`class_tables`."""
    tables, rows, events = dict[str, pd.DataFrame](), [], scored.target.family.events
    for event in events:
        met, ours, _ = _arrays(scored, scored.model, event.column)
        if (known := ~np.isnan(met + ours).any(axis=0)).any():
            people = scored.only(known)
            if event == events[0]:
                tables = class_tables(people, intervals=intervals)
            rows += [(event.name, *row) for row in _decision_curve(people, event.column)]
    curve = pd.DataFrame(rows, columns=_OF_DECISIONS)
    if not intervals:
        curve[["lead_low", "lead_high"]] = np.nan
    return tables | {"decision_curve": curve}


def class_tables(scored: Scored, *, intervals: bool) -> dict[str, pd.DataFrame]:
    """Return ``roc``, ``confusion`` and ``classification``, each with rows for every model.

    A model that lacks someone's probability is left out, and so is a class that has nobody.
    """
    family, found = scored.target.family, defaultdict[str, list[pd.DataFrame]](list)
    for name in (each for each in scored.predicted if each != MEAN):
        tables = []
        for event in family.rated_events:
            met, chance, usual = _arrays(scored, name, event.column)
            if np.isnan(chance).any() or not np.ptp(met, axis=1).all():
                continue
            rows = [(rate, *_rate(scored, name, event.column, rate)[:3]) for rate in RATES]
            rates = pd.DataFrame(rows, columns=["metric", "value", "low", "high"])
            rates = rates if intervals else rates.assign(low=np.nan, high=np.nan)
            for kind, table in (
                ("roc", roc(met, odds_lead(chance, usual))),
                ("classification", rates),
            ):
                if family.rated_events[1:]:
                    table.insert(0, "class", event.name)
                tables.append((kind, table))
        if tables:
            sides = map(family.by_class, (scored.observed, _calls(scored, name)))
            tables.append(("confusion", confusion(*sides)))
        for kind, table in tables:
            table.insert(0, "model", name)
            found[kind].append(table)
    return {kind: pd.concat(tables, ignore_index=True) for kind, tables in found.items()}


def _calls(scored: Scored, name: str) -> np.ndarray:
    with np.errstate(invalid="ignore", divide="ignore"):  # of a column that is no chance
        return scored.target.family.called(scored.predicted[name], scored.predicted[MEAN])


def _arrays(scored: Scored, name: str, column: int) -> list[np.ndarray]:
    """Return who had an event, a model's chances of it, and the share of it in training."""
    return [a[:, column] for a in (scored.observed, scored.predicted[name], scored.predicted[MEAN])]


def _rate(scored: Scored, name: str, column: int, rate: str) -> Estimate:
    """Give Wilson's interval, in which a group counts once, and repeats add nobody."""

    def terms(people: Scored) -> Pair:
        return rate_terms(rate, people.observed[:, column], _calls(people, name)[:, column])

    if not (among := terms(scored)[1]).any():
        return Estimate(np.nan)
    share, error = scored.ratio(terms)
    count = np.mean([np.bincount(scored.groups, each).clip(max=1).sum() for each in among])
    if scored.overlap:
        count = np.maximum(worth(share, error.variance, count), count / MOST_INFLATION)
    return Estimate(share, *np.clip(wilson(share, count), 0, 1))


def _decision_curve(scored: Scored, column: int) -> Iterator[tuple[object, ...]]:
    """Yield each strategy's net benefit, and the main model's lead over it."""
    ours, *others = [name for name in scored.predicted if name != MEAN]
    for threshold in THRESHOLDS:
        yield threshold, ours, _benefits(column, threshold, ours, scored).mean(), *[np.nan] * 3
        for name in (*others, CHOOSING_ALL, CHOOSING_NONE):
            lead, error = scored.ratio(partial(_lead, column, threshold, name))
            found = error.around(lead) if error.units >= MIN_JACKKNIFED else Estimate(lead)
            yield threshold, name, _benefits(column, threshold, name, scored).mean(), *found[:3]


def _lead(column: int, threshold: float, other: str, scored: Scored) -> Pair:
    ours, theirs = (_benefits(column, threshold, name, scored) for name in (scored.model, other))
    return ours - theirs, np.ones(1)


def _benefits(column: int, threshold: float, strategy: str, scored: Scored) -> np.ndarray:
    if_chosen = benefit_of_choosing(scored.observed[:, column], threshold)
    if strategy in scored.predicted:
        return np.asarray(if_chosen * (scored.predicted[strategy][:, column] >= threshold))
    return if_chosen * (strategy == CHOOSING_ALL)
