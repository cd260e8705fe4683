"""Decide what an evaluation does and does not show."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from prognome.claims.judge import FEWEST_PERMUTATIONS, Evidence, Judge, denial, in_own_units
from prognome.claims.prognosis.second_looks import (
    RAW_CHANGE,
    SecondLooks,
    SimplerCause,
    p_of_other_change,
)
from prognome.data.lesions import is_rough
from prognome.engine.problem import Problem
from prognome.engine.references import SITE
from prognome.families.criteria import Criterion
from prognome.results.classes import contrasts_shown
from prognome.results.evaluation import main_leads
from prognome.results.records import ALPHA, Verdict
from prognome.stats.metrics import ASSOCIATION, MASK_R
from prognome.tables.subgroups import CLUSTERS
from prognome.targets.change import BASELINE, BEYOND_BASELINE
from prognome.text.notes import Note
from prognome.text.numbers import in_sentence, rounded, stated, stated_p

SMALL_SAMPLE = 100


def objection_to(problem: Problem, metric: str, values: pd.DataFrame, p: pd.Series) -> Note | None:
    """Return the first reason not to claim prediction, if there is one.

    ``values`` are models by metrics, and ``p`` is the main model's, by metric.
    """
    references, ours = problem.references, values.loc[problem.all_models[0]]
    if metric == MASK_R and not ours[metric] > 0:
        return Note("opposite_to_mask")
    if not p[metric] <= ALPHA:
        return Note("not_significant", test="permutation test")
    lacks_baseline = BASELINE in references.columns and BASELINE not in references.nested
    if lacks_baseline and not p[BEYOND_BASELINE] <= ALPHA:
        return Note("not_beyond_baseline")
    if metric == MASK_R:
        return None  # nothing was fitted, and the test holds sites and covariates constant
    if references.adds_within_sites and not ours[metric] > 0:
        covariates = references.title(references.covariate_model)
        return Note("no_better_within_sites", reference=covariates)
    if references.leaves_sites_out and references.sites[0] in references.adjusted:
        return None  # the claim is about people at one site, whatever that site's level
    base = problem.target.added.get(metric, metric)
    chance = problem.target.metrics[base].chance
    for name, theirs in values.loc[list(references.columns), base].fillna(chance).items():
        if not ours[base] > theirs:
            return Note("no_better_than_reference", reference=references.title(name))
    return Note("no_variance_explained") if ours[base] <= chance else None


class PrognosisJudge(Judge):
    """Claims prediction only if the permutation test and every reference model allow it."""

    def __init__(
        self, problem: Problem, evidence: Evidence, scores: pd.DataFrame, second: SecondLooks
    ) -> None:
        self._model, self._imputer = problem.main_names
        self._references, self._kinds = problem.references, problem.target.metrics
        rows = scores[scores["imputer"] == self._imputer].set_index(["model", "metric"])
        self._values, self._ours = rows["value"].unstack(), rows.loc[self._model]
        self._second, self._r2 = second, self._values["r2"]
        # Only its test gives a mask's correlation.
        metric = problem.tested_metric if evidence.permuted else problem.accuracy_metric
        self.sidedness = "one-sided " if metric == MASK_R else ""
        super().__init__(problem, evidence, problem.target.phrase, self._ours.loc[metric])

    def verdict(
        self, differences: pd.DataFrame, subgroups: pd.DataFrame, caveats: Sequence[str]
    ) -> Verdict:
        """Return the conclusion, with its limits and with what the predictions are worth."""
        if np.isnan(self._ours.value[self._references.main_metric]):
            found = self.not_fitted(self._imputer)
        else:
            found = self.conclusion()
            remarks = [*found.remarks, *self._comparisons(), *caveats]
            if found.finding == "supported" and self.problem.dataset.spaces and not self.adjusted:
                remarks.append(Note("unadjusted"))
            found = replace(found, remarks=tuple(remarks))
        if np.isnan(self._r2[self._model]):
            return found
        return self._with_worth(found, differences, subgroups)

    def state_figures(self) -> Iterator[str]:
        """Add the accuracy, and that of the covariates or the sites alone."""
        references, accuracy = self._references, self.problem.accuracy_metric
        yield from map(self._figure, dict.fromkeys([self.main.name, accuracy]))
        for name in self.problem.target.family.leading_metrics[:1] if self.adjusted else ():
            without = self._values.loc[references.covariate_model, name]
            # Cross-validation pushes a useless model's AUC below chance, which inflates the gain.
            chance = self._kinds[name].chance
            chance = chance if without < chance - 0.005 else 0
            other = Note("against_covariates", value=without, features=self.features, chance=chance)
            yield f"{self._figure(name)}, {other}"
        if SITE in references.columns and SITE not in references.nested:
            base = self.problem.target.added.get(accuracy, accuracy)
            title, value = self._kinds[base].title, self._values.loc[SITE, base]
            yield Note("figure_of_sites", sites=references.title(SITE), title=title, value=value)

    def why_untested(self) -> Note:
        """Tell no test from one that could not be significant."""
        code = "not_permuted" if np.isnan(self.main.p) else "too_few_permutations"
        return Note(code, claim=self, p=self.evidence.smallest_p, fewest=FEWEST_PERMUTATIONS)

    def objection(self) -> Note | None:
        """Ask :func:`objection_to`."""
        return objection_to(self.problem, self.main.name, self._values, self._ours["p"])

    def denied(self, objection: Note) -> Verdict:
        """Say so if the features are nevertheless related to the outcome."""
        p = self.evidence.p(ASSOCIATION) or np.nan
        if self.problem.target.baseline and p <= ALPHA:
            # Severity alone goes with the raw change, or with the change given a noisy baseline.
            p = np.maximum(p, p_of_other_change(self.problem))
        if not p <= ALPHA or self.main.name == MASK_R:
            return super().denied(objection)
        headline = Note("related_only", claim=self, p=p, objection=objection)
        return Verdict("not supported", headline, (Note("report_as_association"),), "related only")

    def claimed(self) -> Verdict:
        """Claim no more than the second looks allow."""
        causes = self._second.causes()
        for simpler in (each for each in causes if not each.p <= ALPHA):
            remedy = Note("adjust_for_subgroup", column=simpler.column)
            return denial(self._given("explained_by_subgroup", simpler), remedy)
        found = self._predicted()
        sentences = [found.headline, *(self._given("beyond_subgroup", c) for c in causes[-1:])]
        if self._references.sizes and is_rough(self.problem.dataset, self.adjusted):
            sentences.append(Note("rough_lesion_size"))
        return replace(found, headline=Note.of(*sentences))

    def _given(self, code: str, simpler: SimplerCause) -> Note:
        as_well = Note("subgroup_as_good", simpler=simpler, adjusted=self.adjusted)
        return Note(code, claim=self, simpler=simpler, as_well=as_well)

    def _predicted(self) -> Verdict:
        """A change that is not predicted without its baseline score is only forecast."""
        features, raw, slope = self.features, self.evidence.p(RAW_CHANGE), self._second.slope
        is_weak = self.main.low <= self._kinds[self.main.name].chance
        remarks = [Note("unsure_of_size", features=features)] if is_weak else []
        doubt = Note("perhaps_too_weak") if is_weak else ""
        rest = Note("in_unseen_people", claim=self, doubt=doubt)
        without = Note("without_severity" if slope else "without_baseline")
        if raw is not None and not raw <= ALPHA:
            if slope:
                remarks.append(Note("entry_cut_off" if slope > 0 else "falls_by_percentage"))
            remarks.append(Note("baseline_error", features=features))
            headline = Note("forecast_only", claim=self, rest=rest, without=without, p=raw)
            return Verdict("supported", headline, tuple(remarks), "forecast only")
        if raw is not None:
            remarks.append(Note("raw_change_predicted", features=features, without=without, p=raw))
        family = self.problem.target.family
        shown = contrasts_shown(
            self.problem.target, self._references, self._values, self._model, self.evidence.permuted
        )
        partly = shown != family.contrasts
        headline = Note.of(
            Note("predicted", claim=self, rest=rest, partly=partly), *family.qualify(shown)
        )
        return Verdict("supported", headline, tuple(remarks), "in part" if partly else None)

    def _title(self, metric: str) -> str:
        return in_sentence(self._kinds[metric].title)

    def _figure(self, metric: str) -> str:
        is_within = metric == "r2_added" and self._references.adds_within_sites
        title = self._title(metric) + (" within sites" if is_within else "")
        return f"{title} = {stated(self._ours.loc[metric])}"

    def _comparisons(self) -> Iterator[Note]:
        problem, references, ours = self.problem, self._references, self._ours
        ranking = problem.target.family.first_metric
        if self._kinds[ranking].ranks and ours.value["r2"] <= 0 and ours.p[ranking] <= ALPHA:
            yield Note(problem.target.family.on_ranking, r2=ours.value["r2"])
        if self.adjusted:
            yield Note.of(*self._added_r2())
        if BASELINE in references.columns and references.covariate_model != BASELINE:
            yield Note("r2_of_baseline_alone", feature=problem.words.feature, r2=self._r2[BASELINE])
        if references.sites and not self.adjusted:
            within = ours.value["r2_within_site"]
            yield Note("sites_unadjusted", site=references.sites[0], r2=within)
        if (count := problem.tested.sum()) < SMALL_SAMPLE:
            yield Note("small_sample", count=count)

    def _added_r2(self) -> Iterator[Note]:
        references, r2, features = self._references, self._r2, self.features
        held, best = references.covariate_model, r2[references.nested[::-1]].idxmax()
        both = {"r2": r2[self._model], "without": r2[held], "reference": references.title(held)}
        yield Note("r2_with_and_without", features=features, **both)
        if references.adds_within_sites:
            yield Note("added_within_sites")
        elif r2[best] < 0:
            yield Note("added_over_zero")
        elif best != held:
            yield Note("added_over_better", reference=references.title(best))
        else:
            yield Note("added_is_gain", features=features)
        if "r2_brain_alone" in self._ours.index:
            yield Note("r2_of_brain_alone", r2=self._ours.value["r2_brain_alone"])

    def _with_worth(
        self, found: Verdict, differences: pd.DataFrame, subgroups: pd.DataFrame
    ) -> Verdict:
        """Add the accuracy in clusters and for criteria, the average error, and any later scan."""
        target, spaces = self.problem.target, self.problem.dataset.spaces
        within = self._within_clusters(subgroups) if found.finding != "not supported" else ()
        sentences = [found.headline, *within, *self._average_error()]
        sentences += target.summarise(self.problem.battery)
        remarks = [Note.of(*self._of_criterion(each, differences)) for each in target.criteria]
        if later := [f"'{name}'" for name, space in spaces.items() if space.reading.sessions]:
            sentences.append(Note("uses_later_scan"))
            remarks.append(Note("later_scan_needed", tasks=later))
        return replace(found, headline=Note.of(*sentences), remarks=(*remarks, *found.remarks))

    def _within_clusters(self, subgroups: pd.DataFrame) -> Iterator[Note]:
        metric, outcome = self._references.main_metric, self.problem.target.phrase
        rows = subgroups[(subgroups["column"] == CLUSTERS) & (subgroups["metric"] == metric)]
        if parts := [f"{c.value:z.2f} in the {c.people:,} {c.level}" for c in rows.itertuples()]:
            yield Note("outcome_clusters", outcome=outcome, title=self._title(metric), parts=parts)

    def _average_error(self) -> Iterator[Note]:
        if "mae" in self._values:
            errors, target = self._values["mae"], self.problem.target
            best = errors[list(self._references.columns)].idxmin()
            yield Note(
                "average_error",
                ours=rounded(errors[self._model], errors[best]),
                theirs=rounded(errors[best]),
                reference=self._references.title(best),
                column=target.unit_column,
                in_points=target.baseline or target.better,
            )

    def _of_criterion(self, criterion: Criterion, differences: pd.DataFrame) -> Iterator[Note]:
        problem, target, metric = self.problem, self.problem.target, criterion.metrics[0]
        battery, ours = problem.battery[problem.tested], self._ours.loc[metric]
        met = criterion.met(battery[:, 0], target.baselines_in(battery))
        reached, count = np.sum(met == 1), np.isfinite(met).sum()
        yield Note("criterion_reached", criterion=criterion, reached=reached, count=count)
        if count < len(met):
            yield Note("criterion_undefined", count=len(met) - count)
        # All reference models are given the thresholds, so one without the baseline is misnamed.
        columns = problem.references.columns.items()
        names = [name for name, used in columns if used and target.baseline in (None, *used)]
        against, test = Note("auc_of_guessing"), "" if np.isnan(ours.p) else stated_p(ours.p)
        if len(others := self._values.loc[names, metric].dropna()):
            best, leads = others.idxmax(), main_leads(problem.main_names, differences, metric)
            against = Note("auc_of_reference", auc=others[best], name=self._references.title(best))
            lead, test = leads[leads["other_model"] == best].iloc[0], ""
            if not np.isnan(lead.p):
                test = f"a difference of {stated(lead, in_own_units(lead))}, {stated_p(lead.p)}"
        yield Note("criterion_auc", auc=ours.value, against=against, test=test)
