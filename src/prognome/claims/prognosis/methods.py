"""Choose the sentences of a methods section, from the settings that ran.

Their words are in text/methods.toml. The report may move or leave out any one item, so sentences
that depend on each other are joined.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer

from prognome.claims.prognosis.second_looks import SecondLooks
from prognome.data.dataset import Dataset, describe_features
from prognome.data.faults import FAILS_RULE, LACKS_FOR_RULE, because
from prognome.engine.problem import Problem
from prognome.errors import joined
from prognome.imputers.catalogue import describe_imputer
from prognome.inference.shuffling import stratifying
from prognome.models.linear.ridge_cpm import RidgeCPM
from prognome.models.linear.summed_edges import CPM
from prognome.results.feature_tables import feature_sets
from prognome.stats.metrics import MASK_R
from prognome.tables.subgroups import study_levels
from prognome.text.notes import Note
from prognome.version import SOFTWARE

_SETS = {"networks": "pair of networks", "regions": "region"}


def describe_evaluation(
    problem: Problem, scores: pd.DataFrame, n_outcomes: int, second: SecondLooks
) -> list[list[str]]:
    """Return a paragraph each on the data, the fitting and the testing."""
    dataset, design, is_tested = problem.dataset, problem.design, scores["p"].notna().any()
    data = [*_participants(dataset), *_outcome(problem), *_features(dataset)]
    data += [*_missing_scores(problem), *_missing_features(problem)]
    testing: list[str] = [*_accuracy(problem)]
    if scores["low"].notna().any():
        testing.append(Note("intervals_by_halves", group=design.group))
        testing += problem.target.family.describe_intervals()
    testing += [*_test(problem), *_null(problem)] if is_tested else [Note("no_permutation_test")]
    testing += second.describe()
    if n_outcomes > 1 and is_tested:
        all_models = design.permutes_all and _has_several_analyses(problem)
        testing.append(Note("outcomes_corrected", count=n_outcomes, all_models=all_models))
    testing += [*_checks(problem), *_patterns(problem)]
    testing.append(Note("software_and_seed", software=SOFTWARE, seed=design.seed))
    return [data, fitting(problem, design.n_repeats), testing]


def fitting(problem: Problem, repeats: int) -> list[str]:
    """Describe the models, the covariates and the folds."""
    return [
        *dict.fromkeys(_models(problem)),
        *(sentence for kind, names in problem.steps for sentence in kind.describe(names)),
        *_covariates(problem),
        Note("cross_validation", scheme=problem.design.scheme(repeats), group=problem.design.group),
        Note("training_set_only"),
    ]


def _participants(dataset: Dataset) -> Iterator[Note]:
    """Give the criteria, and count the exclusions by their reasons."""
    rules, kept, gone = dataset.include, len(dataset.ids), dataset.excluded
    if criteria := [rule.in_words for rule in rules]:
        has_lists = any(" and " in each or " or " in each for each in criteria)
        text = "; and ".join(criteria) if has_lists else joined(criteria)
        yield Note("eligible_if", criteria=text)
    if not gone:
        yield Note("all_included", count=kept)
        return
    by_rule = {}
    for rule in rules:
        by_rule[FAILS_RULE + rule.label] = Note("criterion_not_met", columns=rule.columns)
        by_rule[LACKS_FOR_RULE + rule.label] = Note("criterion_unknown", columns=rule.columns)
    reasons = Counter(by_rule.get(why) or _unquoted(because(why)) for why in gone.values())
    why = f" {next(iter(reasons))}"
    if len(reasons) > 1:
        why = ": " + joined((f"{n:,} {each}" for each, n in reasons.most_common()), ", and ")
    yield Note("some_excluded", kept=kept, gone=len(gone), why=why)


def _unquoted(text: str) -> str:
    """Take away the quotes that messages put around names, but no apostrophe."""
    return re.sub(r"(?<!\w)'(.*?)'(?!\w)", r"\1", text)


def _outcome(problem: Problem) -> Iterator[str]:
    yield from problem.target.describe(problem.battery)
    if not problem.tested.all():
        yield Note("evaluated_in", count=problem.tested.sum(), has_parts=problem.target.n_parts > 1)


def _features(dataset: Dataset) -> Iterator[Note]:
    """Name the features, and say where they came from."""
    yield Note("predicted_from", features=describe_features(dataset.spaces, dataset.X.shape[1]))
    tasks = defaultdict(list)
    for name, space in dataset.spaces.items():
        sessions = space.reading.sessions
        changes = [Note("change_between_scans", sessions=sessions)] if sessions else []
        if text := Note.of(*space.methods(), *changes):
            tasks[text].append(name)
    for text, names in tasks.items():
        yield (
            text if len(names) == len(dataset.spaces) else Note("for_tasks", tasks=names, text=text)
        )


def _missing_scores(problem: Problem) -> Iterator[Note]:
    target, lacks = problem.target, np.isnan(problem.battery)
    lacks_outcome = lacks[:, : target.n_parts].any()
    imputers = [each for each in problem.imputers.values() if each is not None]
    uses_others = any(model.learns_from_battery for model in problem.models.values()) or (
        lacks_outcome and not all(isinstance(each, SimpleImputer) for each in imputers)
    )
    if auxiliary := target.auxiliary_columns if uses_others else []:
        yield Note("auxiliary_scores", names=auxiliary)
    lacking = (lacks if auxiliary else lacks[:, : target.n_parts]).any(axis=1).sum()
    if lacking and (auxiliary or target.n_parts > 1):
        yield Note("scores_missing", count=lacking)
    if lacks_outcome:
        yield from _imputation(problem)


def _imputation(problem: Problem) -> Iterator[Note]:
    imputers, bypassing = problem.imputers.values(), problem.models_without_imputation
    if not problem.imputes:
        yield Note("complete_cases", has_parts=problem.target.n_parts > 1)
    if bypassing:
        models = ["the model"] if len(problem.models) == 1 else bypassing
        yield Note("imputation_bypassed", models=models, has_complete=None in imputers)
    if problem.imputes and len(bypassing) < len(problem.models):
        phrases = list(map(describe_imputer, imputers))
        how = Note("scores_imputed", imputers=phrases, bypassing=bypassing)
        yield Note.of(how, Note("residuals_imputed")) if problem.references.adjusted else how


def _missing_features(problem: Problem) -> Iterator[Note]:
    spaces, missing = problem.features.layout.spaces, problem.features.missing_by_person()
    if count := problem.features.absent().any(axis=1).sum():
        yield Note("scans_imputed", count=count, by_others=len(set(spaces)) < len(spaces))
    if count := missing.sum():
        people = np.count_nonzero(missing)
        yield Note("features_imputed", feature=_feature(problem), count=count, people=people)


def _feature(problem: Problem) -> str:
    return "predictor" if problem.features.layout.holds_predictors else "feature"


def _models(problem: Problem) -> Iterator[str]:
    first = "main_model" if len(problem.models) > 1 else "only_model"
    for place, (name, model) in enumerate(problem.models.items()):
        phrase = model.describe(adjusted=bool(problem.references.adjusted))
        sentence = Note("other_model" if place else first, name=name, model=phrase)
        if model.learns_from_battery and problem.battery.shape[1] == problem.target.n_parts:
            sentence = Note.of(sentence, Note("no_auxiliaries"))
        yield sentence
        yield from model.describe_further(problem.features.layout)


def _covariates(problem: Problem) -> Iterator[Note]:
    if not problem.references.adjusted:
        return
    yield problem.target.family.describe_adjustment(problem.references.adjusted, _feature(problem))
    if problem.references.sizes:
        yield Note("lesion_size_defined")
    if not problem.features.layout.holds_predictors:
        yield Note("also_unadjusted")
    if np.isnan(problem.adjusted.numbers).any() or (problem.adjusted.categories < 0).any():
        yield Note("covariates_imputed")


def _accuracy(problem: Problem) -> Iterator[Note]:
    references, metrics = problem.references, problem.target.family.name_metrics()
    yield Note("metrics_computed", metrics=metrics, repeats=problem.design.n_repeats)
    # A reference model is named by what it predicts from, since a paper's reader knows no more.
    used = references.columns.values()
    sources = [Note("from_columns" if each else "from_mean", columns=each) for each in used]
    yield Note("reference_models", sources=sources)
    if references.adjusted:
        site = references.sites[0] if references.adds_within_sites else None
        yield Note("added_r2_defined", features=problem.words.features, site=site)


def _has_several_analyses(problem: Problem) -> bool:
    return len(problem.models) * len(problem.imputers) > 1


def _test(problem: Problem) -> Iterator[str]:
    design, adjusted, target = problem.design, problem.references.adjusted, problem.target
    tested = "The model"
    if _has_several_analyses(problem):
        tested = "Every analysis" if design.permutes_all else "The main analysis"
    yield Note("permutation_test", tested=tested, adjusted=adjusted, count=design.n_permutations)
    if problem.tested_metric == MASK_R:
        yield Note("mask_tested")
    elif problem.accuracy_metric != problem.references.main_metric:
        metric = target.metrics[target.family.first_metric]
        yield Note("primary_statistic", metric=metric, adjusted=adjusted)
    yield from target.family.describe_tests()
    yield Note("association_tested", features=problem.words.features)


def _null(problem: Problem) -> Iterator[str]:
    if adjusted := problem.references.adjusted:
        yield from problem.target.family.describe_null()
    alike = [f"the same {name}" for name in stratifying(problem)]
    alike += ["similar covariates"] if problem.adjusted.number_names else []
    alike += ["the same scans available"] if problem.features.absent().any() else []
    if alike:
        yield Note("exchanged_among", alike=alike)
    if not problem.tested.all() and problem.imputes:
        yield Note("permuted_separately")
    if group := problem.design.group:
        yield Note("permuted_by_group", group=group)
    if problem.target.baseline not in (None, *adjusted):
        yield Note("permuted_given_baseline")


def _checks(problem: Problem) -> Iterator[Note]:
    if adjusted := problem.references.adjusted:
        yield Note("confounding_assessed", names=adjusted)
    if subgroups := list(study_levels(problem)):
        yield Note("subgroups_scored", names=subgroups)
    if problem.target.family.events:
        yield Note("decision_curves")


def _patterns(problem: Problem) -> Iterator[Note]:
    if not (spaces := problem.dataset.spaces.values()):
        return
    yield Note("activation_patterns")
    if problem.design.n_permutations:
        yield Note("features_tested", adjusted=problem.references.adjusted)
        found = {sets.table_name for sets in map(feature_sets, spaces) if sets}
        yield from (Note("sets_tested", kind=kind) for name, kind in _SETS.items() if name in found)
    names = [name for name, model in problem.models.items() if isinstance(model, CPM | RidgeCPM)]
    if names and any(space.kind == "edge" for space in spaces):
        models = names if len(problem.models) > 1 else []
        yield Note("consensus_defined", models=models, share=problem.design.consensus)
