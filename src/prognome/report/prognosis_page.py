"""What the report and the screen show of a claim that an outcome can be predicted."""

from dataclasses import dataclass

import pandas as pd

from prognome.engine.references import row_label
from prognome.report import accuracy_sections, cohort_sections, worth_sections
from prognome.report.accuracy_sections import score_table, tested_by_model
from prognome.report.brain_section import brain
from prognome.report.catalogue import text_of
from prognome.report.formatting import CORRECTED_P, TextTable
from prognome.report.page import KeyFigure, Section
from prognome.report.pictures import figure_1_section
from prognome.report.selection_sections import lesions, networks
from prognome.results.evaluation import Evaluation
from prognome.text.numbers import in_sentence, p_value, rounded


@dataclass(frozen=True)
class PrognosisPage:
    """The parts of one outcome's report and screen that depend on what is claimed."""

    result: Evaluation

    def evidence(self) -> list[Section]:
        """Return the sections that rest on the outcome. Those that are checks are folded."""
        result = self.result
        checks = [
            *self.of_sample(),
            cohort_sections.missing_scores(result),
            cohort_sections.confounds(result),
            cohort_sections.subgroups(result),
            worth_sections.calibration(result),
            worth_sections.decision_curves(result),
            accuracy_sections.differences(result),
            accuracy_sections.other_models(result),
            accuracy_sections.repeats(result),
            accuracy_sections.learning_curve(result),
            networks(result),
            figure_1_section(result),
        ]
        return [*self.findings(), cohort_sections.people(result), *map(Section.folded, checks)]

    def findings(self) -> list[Section]:
        """Return the sections that follow the first screen."""
        return [*self.of_accuracy(), brain(self.result), lesions(self.result)]

    def of_accuracy(self) -> list[Section]:
        """Return those on how well the outcome is predicted."""
        result = self.result
        findings = text_of(result).findings()
        return [accuracy_sections.scores(result), *findings, worth_sections.chances(result)]

    def of_sample(self) -> list[Section]:
        """Return those that describe the people."""
        return [cohort_sections.sample(self.result)]

    def screen_table(self) -> tuple[TextTable, list[str]]:
        """Return the one table for the screen, and the columns that it cannot do without."""
        target = self.result.target
        kept = [*target.family.leading_metrics[:1], tested_by_model(self.result)]
        titles = [target.metrics[metric].title for metric in kept]
        return score_table(self.result), [*titles, "p", CORRECTED_P]

    def key_figures(self) -> list[KeyFigure]:
        """Return the numbers to see first."""
        result, setup, target = self.result, self.result.setup, self.result.target
        table = result.scores[result.scores["imputer"] == setup.imputers[0]].dropna(subset="value")
        rows = table[table["model"] == setup.models[0]].set_index("metric")
        if "r2" not in rows.index:
            return []
        adjusted, figures = setup.references.adjusted, []
        for metric in dict.fromkeys([result.tested_metric, target.family.first_metric, "r2"]):
            context = ["with the covariates"] if adjusted else []
            if target.metrics[metric].models_only:
                context = [f"by the {setup.words.features}"] if metric.endswith("_added") else []
            if metric in rows.index:
                figures.append(
                    KeyFigure.of(target.metrics[metric].title, rows.loc[metric], *context)
                )
        if "mae" in rows.index:
            errors = table[table["metric"] == "mae"].set_index("model")["value"]
            best = errors[errors.index.isin(setup.references.columns)].idxmin()
            ours, theirs = (rounded(errors[name], errors[best]) for name in (setup.models[0], best))
            figures.append(KeyFigure("Average error (MAE)", ours, [f"{row_label(best)}: {theirs}"]))
        if pd.notna(p := rows["p"].get(result.tested_metric)):
            test = [f"for {in_sentence(result.tested_title)}"]
            test.append(f"{setup.design.n_permutations:,} permutations")
            figures.append(KeyFigure("p", p_value(p), test))
        found = f"of {len(result.people):,} found"
        return [*figures, KeyFigure("People tested", f"{setup.n_tested:,}", [found])]
