"""The report's table of each new person's prediction."""

from collections.abc import Callable, Iterator, Sequence

import pandas as pd

from prognome.engine.references import row_label
from prognome.prediction.outlook import Expected, Outlook, percentage
from prognome.prediction.predict import Prediction
from prognome.report.formatting import TextTable, amount
from prognome.report.page import Part, Section, Subheading
from prognome.targets.change import BASELINE

_MOST_ROWS = 200
Column = tuple[str, list[str]]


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
    everyone = Outlook.of_everyone(result)
    first, people = next(each for each in everyone if each.is_predicted), everyone[:most]
    columns = [
        ("Person", [each.person for each in people]),
        ("Baseline score", _cells([each.now for each in people], "{:g}".format)),
        *_estimates(first, people, in_brief=in_brief),
        *([] if in_brief else _details(result, first, people)),
        _observed(first, people),
        ("Flagged", ["" if pd.isna(each.row["flag"]) else "yes" for each in people]),
    ]
    header, cells = zip(*columns, strict=True)
    rows = [list(row) for row in zip(*cells, strict=True)]
    return TextTable(list(header), rows, 1).without_empty_columns()


def _estimates(first: Outlook, people: list[Outlook], *, in_brief: bool) -> Iterator[Column]:
    def cell(each: Expected) -> str:
        ends = f" [{first.number(each.low)}, {first.number(each.high)}]"
        text = "none" if pd.isna(each.value) else first.number(each.value)
        return text + (ends if first.interval(each) else "")

    for place, arm in enumerate(each.arm for each in first.estimates):
        title = f"{first.title} with {arm}" if arm else first.title
        if first.interval(first.estimates[place]):
            title += f" [{first.level:.0%} prediction interval]"
        yield title, [cell(each.estimates[place]) for each in people]
    for name in dict.fromkeys(name for each in people for name in each.estimates[0].chances):
        for place, arm in enumerate(each.arm for each in first.estimates):
            chances = [each.estimates[place].chances.get(name) for each in people]
            if not (arm and in_brief):
                title = f"Chance of {name} with {arm}" if arm else f"Chance of {name}"
                yield title, _cells(chances, percentage)


def _details(result: Prediction, first: Outlook, people: list[Outlook]) -> Iterator[Column]:
    def column(name: str, text: Callable[[float], str]) -> list[str]:
        return _cells([each.row.get(name) for each in people], text)

    if result.model.trial:
        unit = ", in percentage points" if first.are_probabilities else ""
        yield f"Predicted benefit{unit}", column("benefit", first.difference)
        return
    yield "Classified as", column("called", str)
    yield "Cannot be ruled out", column("possible", str)
    if pd.notna(first.now):
        yield "Predicted change", column("predicted", first.number)
        yield row_label(BASELINE), column("baseline_only_after", first.number)
    for output in result.target.family.outputs[1:]:
        yield f"Predicted {output}", column(f"predicted_{output}", amount)


def _observed(first: Outlook, people: list[Outlook]) -> Column:
    values = [each.observed for each in people]
    if first.are_probabilities:
        return f"Observed {first.scale}", _cells(values, lambda code: "yes" if code else "no")
    return "Observed", _cells(values, first.number)


def _cells(values: Sequence[float | None], text: Callable[[float], str]) -> list[str]:
    return ["" if value is None or pd.isna(value) else text(value) for value in values]


def _explain(result: Prediction) -> Iterator[str]:
    model, target, level = result.model, result.target, f"{result.level:.0%}"
    if result.predictions["low"].count() and not target.is_class:
        yield (
            f"For about {level} of people like the "
            f"{'local' if model.recalibration else 'training'} people, the outcome falls inside "
            "their prediction interval. That is not a promise for any one person."
        )
    if result.is_recalibration:
        yield "People with an outcome were predicted by a recalibration that left them out."
    if model.trial:
        control, treatment = model.trial.names
        yield (
            f"The predicted benefit is the prediction with {treatment} minus that with {control}. "
            "Nobody can be observed under both, so it has no prediction interval."
        )
    elif target.is_class:
        yield (
            f"The chances assume that {model.means[0]:.0%} of people have {target.label}, and a "
            "person with a higher chance is classified so. The classes that cannot be ruled out "
            f"include the true one for about {level} of people."
        )
    elif target.baseline:
        yield f"'{row_label(BASELINE)}' is what a reference model predicts from that score."
    for criterion in target.criteria:
        yield f"{criterion.name.capitalize()} means {criterion.definition}."
    if (count := len(result.predictions)) > _MOST_ROWS:
        yield f"These are the first {_MOST_ROWS} of the {count:,} people in predictions.tsv."
