"""What the report and the screen show of a trial with two arms."""

from functools import partial

import pandas as pd

from prognome import plotting
from prognome.claims.benefit.verdict import slope_interval
from prognome.errors import joined
from prognome.plotting.benefit import benefit_pictures
from prognome.plotting.picture import Picture
from prognome.plotting.predictions import figures_of
from prognome.report.brain_section import brain
from prognome.report.formatting import TextTable, amount, with_interval
from prognome.report.page import Details, KeyFigure, Part, Section
from prognome.report.prognosis_page import PrognosisPage
from prognome.report.selection_sections import lesions
from prognome.results.evaluation import Evaluation
from prognome.results.records import BALANCE, BENEFIT_SLOPE, UNLIKE_ARMS
from prognome.results.trial import are_unlike, balance_p, chance_difference, is_erratic
from prognome.text.numbers import NO_SLOPE, ci, p_value, rounded, stated_p

_TITLES = {
    "average_effect": "Average effect",
    BENEFIT_SLOPE: "Benefit slope",
    "gain": "Gain from treating by the model",
    "covariate_slope": "Benefit slope of the covariates alone",
    "covariate_gain": "Gain from the covariates alone",
    "share_switched": "Share given the arm that is worse on average",
}


class TrialPage(PrognosisPage):
    """A trial leads with who benefits. The outcome itself comes second."""

    def findings(self) -> list[Section]:
        """Fold the sections on the outcome into one."""
        result, verdict = self.result, self.result.prognosis
        explanation = (
            "A second question ignores the arms: who does well, whichever arm they are given? The "
            "checks at the end of this report are also about that question."
        )
        parts: list[Part] = [verdict.headline, list(verdict.remarks)]
        if benefit_pictures(result) and result.is_fitted:  # otherwise they are on the first screen
            picture = figures_of(result).main_picture()
            parts.append(Details("Predicted and observed outcomes", [picture]))
        for section in [*self.of_accuracy(), lesions(result)]:
            parts += section.as_fold()
        return [_benefit(result), brain(result), Section("Prognosis", explanation, parts)]

    def of_sample(self) -> list[Section]:
        """Also compare the arms."""
        return [*super().of_sample(), _balance(self.result)]

    def screen_table(self) -> tuple[TextTable, list[str]]:
        """Return the effects, in full."""
        table = effects_table(self.result)
        return table, table.header

    def key_figures(self) -> list[KeyFigure]:
        """Give the average effect and the benefit slope, unless the arms differ."""
        result = self.result
        rows, counts = result.effects.set_index("quantity"), result.balance.iloc[1]
        arms = f"{counts['treatment']:,.0f} treated, {counts['control']:,.0f} controls"
        people = KeyFigure("People tested", f"{result.setup.n_tested:,}", [arms])
        if are_unlike(result.effects):
            return [
                KeyFigure("p", p_value(rows.p[BALANCE]), ["for the balance of the arms"]),
                people,
            ]
        value, low, high = rows.loc["average_effect", ["value", "low", "high"]]
        text = partial(rounded, like=max(abs(value), (high - low) / 2))
        figures = [KeyFigure(_TITLES["average_effect"], text(value), [ci(low, high, text)])]
        if not is_erratic(slope := rows.loc[BENEFIT_SLOPE]):
            limits = [slope_interval(slope)] if pd.notna(slope.low) else []
            figures.append(KeyFigure(_TITLES[BENEFIT_SLOPE], f"{slope.value:.2f}", limits))
        if pd.notna(p := rows.p[BENEFIT_SLOPE]):
            figures.append(KeyFigure("p", p_value(p), ["for differences in benefit"]))
        return [*figures, people]


def claim_page(result: Evaluation) -> PrognosisPage:
    """Return the page of what a result claims."""
    return TrialPage(result) if result.trial else PrognosisPage(result)


def effects_table(result: Evaluation, *, of_covariates: bool = False) -> TextTable:
    """Show the figures of the trial's main model, or those of its covariates alone."""
    rows = [
        [_TITLES[row["quantity"]], _estimate(row), p_value(row["p"])]
        for _, row in result.effects.iterrows()
        if row["quantity"] != BALANCE and row["quantity"].startswith("covariate") == of_covariates
    ]
    title = "Treatment against control" + (
        " (the arms differ)" if are_unlike(result.effects) else ""
    )
    return TextTable([title, "Estimate [95% CI]", "p"], rows, 1)


def _estimate(row: pd.Series) -> str:
    if row["quantity"] == "share_switched" and pd.notna(row["value"]):
        return f"{row['value']:.0%}"
    if row["quantity"].endswith("slope") and is_erratic(row):
        return NO_SLOPE
    return with_interval(row, "effect")


def _benefit(result: Evaluation) -> Section:
    """Give the average effect, and how well differences in benefit are predicted."""
    setup, (control, treatment) = result.setup, result.claim.arms.values()
    outcome = result.target.family.expected(result.target.phrase)
    explanation = (
        f"A person's benefit is {outcome} under {treatment}, minus that under "
        f"{control}. So if lower is better, a negative benefit favours {treatment}."
    )
    if are_unlike(result.effects):
        explanation += " The arms differed before treatment, so these figures may be biased."
    meanings = [
        "The average effect is the mean benefit of everyone.",
        "The benefit slope says how much of the predicted differences between people was "
        "observed: 1 is ideal, and 0 is none. Its p tests whether there are any such differences. "
        "The slope cannot be estimated if the model predicts almost the same for everyone.",
        "The gain is how much better the mean outcome would be if the model chose each person's "
        "arm, compared with giving everyone the arm that is better on average.",
    ]
    if adjusted := setup.references.adjusted:
        meanings.append(
            f"The slope is for what the {setup.words.features} add to {joined(adjusted)}. The gain "
            "and the figures are for all of them together."
        )
    parts: list[Part] = [effects_table(result), meanings]
    if benefit_pictures(result):
        caption = (
            "Each dot is a person, and lines that are not parallel suggest differences in benefit. "
            "Noise can draw such patterns too, so let the test decide."
        )
        parts.append(Picture("arms", caption, [partial(plotting.plot_arms, result)], (3.9, 3.4)))
        parts.append(Details("The groups as a table", [_bands(result)]))
    if (table := effects_table(result, of_covariates=True)).rows:
        parts.append(Details(f"Without the {setup.words.features}", [table]))
    return Section("Who benefits", explanation, parts)


def _bands(result: Evaluation) -> TextTable:
    rows = [
        [
            *(f"{count:,.0f}" for count in row[["band", "people", "treated"]]),
            amount(row["predicted"]),
            with_interval(row, "effect", ["observed", "low", "high"]),
        ]
        for _, row in result.benefit_bands.iterrows()
    ]
    header = ["Group", "People", "Treated", "Predicted benefit", "Observed benefit"]
    return TextTable(header, rows, 1)


def _balance(result: Evaluation) -> Section:
    """Compare the arms before treatment."""
    explanation = (
        "The analysis assumes that allocation was random, which no data can prove. These are the "
        "arms' sizes, and the means of the columns that the study names. A standardised difference "
        f"is in SDs; by chance it is usually below {chance_difference(result.balance):.2f} here."
    )
    if pd.notna(p := balance_p(result.effects)):
        explanation += (
            f" Against random allocations, in the {result.setup.words.features}, these columns and "
            f"the predicted outcome, the arms {'' if are_unlike(result.effects) else 'do not '}"
            f"differ by more than chance ({stated_p(p)}; the limit is {UNLIKE_ARMS})."
        )
    counts, means = result.balance[:2].to_numpy(), result.balance[2:].to_numpy()
    rows = [
        [name.capitalize(), f"{one:,.0f}", f"{other:,.0f}", ""] for name, one, other, _ in counts
    ]
    rows += [[name, *map(amount, values)] for name, *values in means]
    header = ["Characteristic", *result.claim.arms.values(), "Standardised difference"]
    return Section("Balance of the arms", explanation, [TextTable(header, rows, 1)])
