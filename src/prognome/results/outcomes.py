"""The result of a study with several outcomes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import pandas as pd

from prognome.data.overview import Overview, Summarised
from prognome.errors import InputError, listed, suggestion
from prognome.families.base import Work
from prognome.results.evaluation import Evaluation
from prognome.results.origin import Origin
from prognome.results.trial import are_unlike
from prognome.text.notes import Note, codes
from prognome.text.numbers import UNSEEN

_CLOSELY_RELATED = 0.5
_QUALIFIED = {
    "forecast only": "outcomes_forecast_only",
    "related only": "outcomes_related_only",
    "in part": "outcomes_in_part",
}


@dataclass(frozen=True, eq=False, repr=False)
class Outcomes(Summarised):
    """An :class:`Evaluation` for each outcome, with p-values corrected for all of them.

    ``result["age"]`` is one outcome's evaluation, and so is ``result[0]``. Each table of an
    evaluation, such as ``result.scores``, is given here for all outcomes, with a column ``target``.

    Attributes
    ----------
    evaluations : tuple of Evaluation
        The first is the primary outcome.
    origin : Origin
    """

    evaluations: tuple[Evaluation, ...]
    origin: Origin = field(default_factory=Origin, kw_only=True)

    def __iter__(self) -> Iterator[Evaluation]:
        return (replace(each, origin=self.origin) for each in self.evaluations)

    def __len__(self) -> int:
        return len(self.evaluations)

    def __getitem__(self, key: int | str) -> Evaluation:
        if not isinstance(key, str):
            return list(self)[key]
        labels = [each.target.label for each in self]
        if key in labels:
            return self[labels.index(key)]
        named = [each.target.label for each in self if each.target.outcome_columns[0] == key]
        if len(named) > 1:
            raise InputError(f"'{key}' is in several outcomes. Choose one of {listed(named)}.")
        if named:
            return self[named[0]]
        raise InputError(f"There is no outcome '{key}'. {suggestion(key, labels)}")

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in Evaluation.table_names():
            raise AttributeError(
                f"Several outcomes have no '{name}' in common. Choose one first, as in result[0]."
            )
        return self._stacked([getattr(each, name) for each in self])

    def overview(self) -> Overview:
        """Show a row per outcome."""
        sentences = ["Each has its own evaluation, as in result[0]."]
        table = self.summary.drop(columns="model")
        return Overview(f"{len(self)} outcomes", sentences, table, ["summary", "scores"])

    @property
    def figure_titles(self) -> dict[str, str]:
        """The name of each metric in ``summary``."""
        named = {(e.claimed_metric, e.target.metrics[e.claimed_metric].title): 0 for e in self}
        return {m: " or ".join(title for of, title in named if of == m) for m, _ in named}

    @property
    def summary(self) -> pd.DataFrame:
        """A row per outcome: the main model's accuracy, its p-values and the finding."""
        return pd.DataFrame(list(map(_summary, self)))

    @property
    def headline(self) -> Note:
        """Which outcomes are predicted."""
        summary, count = self.summary, len(self)
        if (summary["finding"] == "untested").all():
            return Note("outcomes_untested", count=count)
        is_plain = summary["qualifier"] == ""
        predicted = summary["target"][is_plain & (summary["finding"] == "supported")]
        first = Note(
            "outcomes_predicted" if len(predicted) else "no_outcome_predicted",
            claim=f"{self[0].setup.words.features} predict{self[0].claim.lead_in}",
            count=count,
            share=len(predicted) if len(predicted) < count else "all" if count > 2 else "both",
            unseen=UNSEEN,
            is_adjusted=all(each.setup.references.adjusted for each in self),
            labels=predicted,
            some_in_part=(summary["qualifier"] == "in part").any(),
        )
        qualified = summary[~is_plain].groupby("qualifier")["target"]
        return Note.of(first, *(Note(_QUALIFIED[kind], labels=some) for kind, some in qualified))

    @property
    def remarks(self) -> list[str]:
        """Whether the outcomes that are predicted could explain each other, or lack adjustment."""
        found = [each for each in self if each.prognosis.finding == "supported"]
        said = [note for each in found for note in each.verdict.remarks if is_shared(note)][:1]
        if unlike := [each.target.label for each in self if are_unlike(each.effects)]:
            said.append(Note("outcomes_with_unlike_arms", labels=unlike))
        if pairs := _closely_related(found):
            said.append(Note("outcomes_closely_related", pairs=pairs))
        return said

    def feature_tables(self) -> dict[str, pd.DataFrame]:
        """Return importance by edge, node, network, voxel, cluster or region, as each applies."""
        by_outcome = [each.feature_tables() for each in self]
        names = dict.fromkeys(name for tables in by_outcome for name in tables)
        return {
            name: self._stacked([tables.get(name, pd.DataFrame()) for tables in by_outcome])
            for name in names
        }

    def _stacked(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        named = [t.assign(target=e.target.label) for t, e in zip(tables, self, strict=True)]
        return pd.concat([each for each in named if len(each)] or named[:1], ignore_index=True)


def is_shared(remark: str) -> bool:
    """Tell whether one outcome's remark is made once for them all, in ``Outcomes.remarks``."""
    return "unadjusted" in codes([remark])


def joint_notes(result: Outcomes) -> list[str]:
    """Give each note once, with the outcomes that it concerns unless that is all of them."""
    notes = [(each.target.label, each.notes) for each in result]
    distinct = dict.fromkeys(note for _, some in notes for note in some)
    return [_attributed("note_of_outcomes", note, notes) for note in distinct]


def joint_methods(result: Outcomes) -> list[list[str]]:
    """Give what holds for all outcomes once, and name the outcomes wherever they differ."""
    targets = [each.target for each in result]
    phrases = [each.family.name_outcome(each.phrase, each.measures[0]) for each in targets]
    named = {Note("outcome_was", outcome=phrase) for phrase in phrases}
    paragraphs = []
    for versions in zip(*(each.methods for each in result), strict=True):
        by_outcome = list(zip(phrases, versions, strict=True))
        sentences = (each for each in _merged(versions) if each not in named)
        paragraphs.append([_attributed("method_of_outcomes", s, by_outcome) for s in sentences])
    phrases[0] += " (the primary outcome)"
    paragraphs[0].insert(0, Note("outcomes_analysed", phrases=phrases))
    return paragraphs


def _summary(result: Evaluation) -> dict[str, object]:
    metric = result.claimed_metric
    scores, tests = (
        result.of_main(table).set_index("metric").reindex([metric]).iloc[0]
        for table in (result.scores, result.significance)
    )
    return {
        "target": result.target.label,
        "people": result.setup.n_tested,
        "model": result.setup.models[0],
        "metric": metric,
        **{name: float(scores[name]) for name in ("value", "low", "high", "p")},
        **{name: float(tests[name]) for name in ("p_familywise", "p_fdr")},
        "finding": result.verdict.finding,
        "qualifier": result.verdict.qualifier or "",
        **result.claim.further_figures(result.scores),
    }


def _closely_related(results: Sequence[Evaluation]) -> list[str]:
    """Name the pairs of outcomes that correlate strongly, each with its r."""
    scores = {
        each.target.label: each.predictions.groupby("participant_id")["observed"].first()
        for each in results
        if Work.CORRELATION not in each.target.family.refused
    }
    r = pd.DataFrame(scores).corr(min_periods=10)
    return [
        f"{one} and {other} (r = {r.loc[one, other]:.2f})"
        for one, other in combinations(scores, 2)
        if abs(r.loc[one, other]) >= _CLOSELY_RELATED
    ]


def _merged(versions: Sequence[Sequence[str]]) -> list[str]:
    """Put a sentence that only later versions have just before the next one that is shared."""
    merged: list[str] = []
    for sentences in versions:
        place = len(merged)
        for sentence in reversed(sentences):
            if sentence in merged:
                place = merged.index(sentence)
            else:
                merged.insert(place, sentence)
    return merged


def _attributed(code: str, note: str, by_outcome: Sequence[tuple[str, Sequence[str]]]) -> str:
    """Put a note in another that names the outcomes which have it, unless all of them do."""
    labels = [label for label, notes in by_outcome if note in notes]
    return note if len(labels) == len(by_outcome) else Note(code, labels=labels, note=note)
