"""Tables with a row for each model, the same in the report and on the screen."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

import pandas as pd

from prognome.engine.references import row_label
from prognome.report import formatting
from prognome.report.formatting import CORRECTED_P, TextTable, amount, number
from prognome.results.evaluation import Evaluation
from prognome.text.numbers import p_value

# A model, its imputer and their cells.
ModelRow = tuple[str, str, list[str]]


def by_model(
    titles: Sequence[str],
    lines: Iterable[ModelRow],
    *,
    main_row: bool = True,
    with_imputer: Collection[str] = (),
) -> TextTable:
    """Give a row per model, and name imputers only where they change a model's figures.

    Only some analyses are tested, so a line that lacks another's p still counts as the same. The
    models in ``with_imputer`` always have theirs named.
    """
    distinct: dict[str, list[tuple[list[str], list[str]]]] = defaultdict(list)
    for model, imputer, cells in (line for line in lines if any(line[2])):
        for imputers, earlier in distinct[model]:
            if _agree(titles, cells, earlier):
                imputers.append(imputer)
                break
        else:
            distinct[model].append(([imputer], cells))
    named = {model for model, found in distinct.items() if len(found) > 1} | set(with_imputer)
    rows = [
        [row_label(model), ", ".join(imputers) if model in named else "", *cells]
        for model, found in distinct.items()
        for imputers, cells in found
    ]
    has_main_row = main_row and len(rows) > 1
    return TextTable(["Model", "Imputer", *titles], rows, 2, has_main_row).without_empty_columns()


def main_metrics(result: Evaluation) -> list[str]:
    """Name the few metrics that a reader needs first."""
    if leading := result.target.family.leading_metrics:
        added = "auc_added" if result.tested_metric == "auc_added" else "r2_added"
        return [leading[0], added, "r2", *leading[1:2]]
    return ["r2", "r2_added", *([] if result.setup.references.adjusted else ["r"]), "mae"]


def tested_by_model(result: Evaluation) -> str:
    """Name the metric whose p stands in the table. Only a mask has a strength to test."""
    tested = result.tested_metric
    return tested if tested in main_metrics(result) else result.setup.references.main_metric


def scores(result: Evaluation, metrics: Iterable[str] | None = None) -> TextTable:
    """Show those of some metrics that apply, by default the main ones, with the verdict's p."""
    main, table = tested_by_model(result), result.scores
    shown = [m for m in metrics or main_metrics(result) if m in set(table["metric"])]
    corrected = result.significance.set_index(["model", "imputer", "metric"])["p_familywise"]
    tests = ["p", CORRECTED_P][: (result.significance["metric"] == main).sum()]
    tests, beside = (tests, shown.index(main) + 1) if main in shown else ([], 0)
    lines = []
    for (model, imputer), part in table.groupby(["model", "imputer"], sort=False):
        if model not in result.setup.models:
            # Cross-validation makes the r of a model that knows nothing negative, which misleads.
            part = part[part["value"].notna() & ~((part["metric"] == "r") & (metrics is None))]
        cells, p = formatting.cells(part, shown), part.set_index("metric")["p"].get(main)
        cells[beside:beside] = map(
            p_value, [p, corrected.get((model, imputer, main))][: len(tests)]
        )
        lines.append((model, imputer, cells))
    header = [result.target.metrics[metric].title for metric in shown]
    return by_model([*header[:beside], *tests, *header[beside:]], lines)


def with_each_test(result: Evaluation) -> TextTable:
    """Show the table of Dvornek et al., in which each metric has its own p."""
    table, known = result.accuracy, result.target.metrics
    metrics, header = [name[2:] for name in table if name.startswith("p_")], []
    for metric in metrics:
        # accuracy.tsv calls it mse, though for a change it is normalised.
        title = known.get(f"{metric}_normalised", known[metric]).title
        header += [f"{title} ± SD" if f"{metric}_sd" in table else title, "p"]
    lines = [
        (row["model"], row["imputer"], [cell for m in metrics for cell in _tested(row, m)])
        for _, row in table.iterrows()
    ]
    return by_model(header, lines)


def _tested(row: pd.Series, metric: str) -> Iterator[str]:
    text, spread = amount if metric == "mse" else number, row.get(f"{metric}_sd")
    yield text(row[metric]) + ("" if pd.isna(spread) else f" ± {text(spread)}")
    yield p_value(row[f"p_{metric}"])


def _agree(titles: Sequence[str], cells: list[str], earlier: list[str]) -> bool:
    return all(
        cell == other or (not cell and title in ("p", CORRECTED_P))
        for title, cell, other in zip(titles, cells, earlier, strict=True)
    )
