"""The report of ``prognome plan``."""

from functools import partial

import pandas as pd

from prognome.planning.plan import NEARLY_SURE, WANTED_POWER, PowerPlan, power_text, smallest_sizes
from prognome.plotting.picture import Picture
from prognome.plotting.simulated import PLAN_TITLES, plot_plan
from prognome.report.closing_sections import drafts, notes_section, origin_section
from prognome.report.formatting import TextTable, number
from prognome.report.page import KeyFigure, Page, Section
from prognome.results.origin import Origin


def plan_page(result: PowerPlan, origin: Origin) -> Page:
    """Return the report."""
    for_grant = "Paste this into a proposal, and add why you expect an effect of this size."
    sections = [
        _power(result),
        _accuracy(result),
        Section("For a grant", for_grant, drafts([result.paragraph])),
        notes_section(result.notes).folded(),
        origin_section(origin, result.seed),
    ]
    caption = (
        f"The dotted line is {WANTED_POWER:.0%} power, and the bars are one standard error of the "
        f"simulation.{_open_marks(result)}"
    )
    return Page(
        f"Sample size: {origin.title}",
        [" ".join(result.findings)],
        result.cautions,
        sections,
        [_key_figure(row) for row in smallest_sizes(result.plan)],
        simulated=origin.simulated,
        subtitle=f"Studies were simulated from a pilot of {result.n_pilot:,} people",
        overview=[Picture("plan", caption, [partial(plot_plan, result, "power")], (4.6, 3.0))],
    )


def plan_table(result: PowerPlan) -> TextTable:
    """Show a row for each effect size and number of people."""
    table = result.plan.sort_values(["r2", "n"])
    has_dropout, has_modelled = result.scenarios.dropout > 0, _has_modelled(result)
    rows = [
        [
            f"{row.r2:g}",
            f"{row.n:,}",
            f"{row.n_analysed:,}" if has_dropout else "",
            power_text(row.power)
            + (f" ± {100 * row.power_error:.0f}" if row.power < NEARLY_SURE else ""),
            number(row.expected_r2),
            "" if pd.isna(row.interval_width) else number(row.interval_width),
            {"pilot": "pilot", "modelled": "simulated"}[row.scans] if has_modelled else "",
        ]
        for row in table.itertuples()
    ]
    header = ["Effect size", "People enrolled", "People analysed", *PLAN_TITLES.values(), "Data"]
    return TextTable(header, rows, 1).without_empty_columns()


def _key_figure(row: pd.Series) -> KeyFigure:
    name, power = f"People for an effect size of {row.r2:g}", f"{power_text(row.power)} power"
    if row.power < WANTED_POWER:
        return KeyFigure(name, f"More than {row.n:,}", [f"{row.n:,} give {power}"])
    return KeyFigure(name, f"{row.n:,}", [power, f"expected R² {row.expected_r2:z.2f}"])


def _power(result: PowerPlan) -> Section:
    text = [
        "Power is the share of the simulated studies that found the effect. The number after ± is "
        "its standard error in percentage points, which does not allow for wrong assumptions."
    ]
    if 0 in result.scenarios.r2:
        text.append("With an effect size of 0, the power is the rate of false findings.")
    if _has_modelled(result):
        text.append("Samples that are larger than the pilot use data simulated to resemble it.")
    return Section("Power", " ".join(text), [plan_table(result)])


def _accuracy(result: PowerPlan) -> Section:
    explanation = (
        "The expected R² is the cross-validated R² that such a study would report on average. It "
        "is negative if the model would do worse than the mean alone."
    )
    columns = [name for name in PLAN_TITLES if name != "power" and result.plan[name].notna().any()]
    if "interval_width" in columns:
        explanation += " A narrower confidence interval means a more precise result."
    caption = f"Each line is one effect size.{_open_marks(result)}"
    plots = [partial(plot_plan, result, column) for column in columns]
    picture = Picture("plan-accuracy", caption, plots, (4.0, 2.8))
    return Section("Expected accuracy", explanation, [picture])


def _has_modelled(result: PowerPlan) -> bool:
    return bool((result.plan["scans"] == "modelled").any())


def _open_marks(result: PowerPlan) -> str:
    return " Open marks are samples larger than the pilot." if _has_modelled(result) else ""
