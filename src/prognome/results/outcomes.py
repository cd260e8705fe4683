"""The result of a study with several outcomes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import pandas as pd

from prognome.data.overview import Overview, Summarised
from prognome.errors import InputError, listed, suggestion
from prognome.results.evaluation import Evaluation
from prognome.results.origin import Origin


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
        return {e.claimed_metric: e.target.metrics[e.claimed_metric].title for e in self}

    @property
    def summary(self) -> pd.DataFrame:
        """A row per outcome: the main model's accuracy, its p-values and the finding."""
        return pd.DataFrame(list(map(_summary, self)))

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


def _summary(result: Evaluation) -> dict[str, object]:
    (model, imputer), metric = result.setup.main_names, result.claimed_metric
    scores, tests = (
        table.set_index(["model", "imputer", "metric"]).reindex([(model, imputer, metric)]).iloc[0]
        for table in (result.scores, result.significance)
    )
    return {
        "target": result.target.label,
        "people": result.setup.n_tested,
        "model": model,
        "metric": metric,
        **{name: float(scores[name]) for name in ("value", "low", "high", "p")},
        **{name: float(tests[name]) for name in ("p_familywise", "p_fdr")},
        "finding": result.verdict.finding,
        "qualifier": result.verdict.qualifier or "",
        **({} if result.trial else _auc(result)),
    }


def _auc(result: Evaluation) -> dict[str, float]:
    rows = result.scores[result.scores["metric"] == "auc"].head(1)
    names = {"auc": "value", "auc_low": "low", "auc_high": "high"}
    return {name: float(rows[column].iloc[0]) for name, column in names.items() if len(rows)}
