"""The report's table of each new person's prediction."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

import pandas as pd

from prognome.families.readings import percentage
from prognome.prediction.outlook import Expected, Outlook
from prognome.prediction.result import Prediction, outlooks
from prognome.report.formatting import TextTable
from prognome.report.page import Part, Section, Subheading
from prognome.text.notes import Note

_MOST_ROWS = 200


def section(result: Prediction) -> Section:
    """List the predictions, and then why any of them is flagged."""
    parts: list[Part] = [table(result, _MOST_ROWS)]
    flagged = result.predictions.head(_MOST_ROWS).dropna(subset="flag")
    if len(flagged):
        rows = flagged[["participant_id", "flag"]].to_numpy().tolist()
        parts += [Subheading("Why people are flagged"), TextTable(["Person", "Reason"], rows, 2)]
    return Section("Each person", " ".join(_explain(result)), parts)


def table(result: Prediction, most: int, *, in_brief: bool = False) -> TextTable:
    """Show a row for each of the first people, with a prediction and its interval in one cell."""
    first, people = next(outlooks(result)), [*islice(outlooks(result, of_predicted=False), most)]
    columns = [
        ("Person", [each.person for each in people]),
        ("Baseline score", _cells([each.now for each in people], "{:g}".format)),
        *_estimates(first, people, in_brief=in_brief),
    ]
    for title, name, form in [] if in_brief else first.details():
        columns.append((title, _cells([each.row.get(name) for each in people], form)))
    reading = first.reading
    observed = _cells([e.observed for e in people], partial(reading.observed, size=first.size))
    columns.append((reading.observed_title.format(first.scale), observed))
    columns.append(("Flagged", _cells([each.row["flag"] for each in people], lambda _: "yes")))
    header, cells = zip(*columns, strict=True)
    rows = [list(row) for row in zip(*cells, strict=True)]
    return TextTable(list(header), rows, 1).without_empty_columns()


def _estimates(
    first: Outlook, people: list[Outlook], *, in_brief: bool
) -> Iterator[tuple[str, list[str]]]:
    def cell(each: Expected) -> str:
        ends = f" [{first.number(each.low)}, {first.number(each.high)}]"
        text = "none" if pd.isna(each.value) else first.number(each.value)
        return text + (ends if pd.notna(each.low) else "")

    by_arm = [*zip(first.estimates, zip(*(e.estimates for e in people), strict=True), strict=True)]
    for arm, estimates in by_arm:
        interval = "".join(f" [{name}]" for name in first.interval(arm)[:1])
        yield arm.named(first.title) + interval, list(map(cell, estimates))
    for name in dict.fromkeys(name for each in people for name in each.estimates[0].chances):
        for arm, estimates in [] if in_brief and by_arm[1:] else by_arm:
            chances = [each.chances.get(name) for each in estimates]
            yield arm.named(f"Chance of {name}"), _cells(chances, percentage)


def _cells(values: Sequence[float | None], text: Callable[[float], str]) -> list[str]:
    return ["" if value is None or pd.isna(value) else text(value) for value in values]


def _explain(result: Prediction) -> Iterator[str]:
    if (first := next(outlooks(result))).has_interval:
        whom = f"the {'local' if result.model.recalibration else 'training'} people"
        yield Note("interval_promise", level=result.level, whom=whom)
    if result.is_recalibration:
        yield "People with an outcome were predicted by a recalibration that left them out."
    yield from first.explain_details()
    for criterion in result.target.criteria:
        yield f"{criterion.name.capitalize()} means {criterion.definition}."
    if (count := len(result.predictions)) > _MOST_ROWS:
        yield f"These are the first {_MOST_ROWS} of the {count:,} people in predictions.tsv."
