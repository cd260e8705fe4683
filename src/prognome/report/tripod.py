"""The topics of the TRIPOD+AI checklist: what a run answers, and what its author must."""

from collections.abc import Mapping, Sequence

from prognome.data.dataset import describe_features, words_for
from prognome.data.people import is_site_title
from prognome.errors import counted, joined
from prognome.prediction.result import Prediction
from prognome.report.accuracy_sections import fitted_models
from prognome.report.closing_sections import cited
from prognome.report.formatting import TextTable, amount
from prognome.report.page import Section
from prognome.results.evaluation import Evaluation

# By item number: the topic, and what no run can know.
_TOPICS = {
    "1–4": ("Title, abstract, aims", "The setting, intended use and objectives."),
    "3c": ("Health inequalities", "Any that are known between sociodemographic groups."),
    "5, 6": ("Data and participants", "Sources, dates, centres, eligibility and treatments."),
    "7": ("Data preparation", "Preprocessing and quality control of the {record}s."),
    "8": ("Outcome", "How and when it was assessed, by whom, and with what blinding."),
    "9": ("Predictors", "Why these, and how and when they were acquired."),
    "10": ("Sample size", "How it was arrived at, and why it is enough."),
    "11": ("Missing data", "Why data are missing."),
    "12": ("Analysis", "Why these models, and every other analysis that you tried."),
    "12d": ("Differences between sites", "Any other clusters, such as countries or raters."),
    "13": ("Class imbalance", ""),
    "14": ("Fairness", "Which groups matter, and what was done about them."),
    "15": ("Model output", "Any threshold for a decision."),
    "16": ("Training and evaluation data", "How their settings, criteria and measures differ."),
    "17–19": ("Ethics, openness, involvement", "Approval, funding, protocol, sharing; patients."),
    "18b": ("Conflicts of interest", "Those of every author, with their financial disclosures."),
    "18d": ("Registration", "The register and the number, or that the study was not registered."),
    "20, 21": ("Participant flow", "Their characteristics, and anyone excluded before this run."),
    "22": ("Model specification", "Where it can be obtained."),
    "23": ("Performance", ""),
    "23b": ("Performance by site", "What may explain any differences."),
    "24": ("Model updating", "Any updating that you did."),
    "25–27": ("Discussion", "Interpretation, limitations and usability."),
}


def evaluation_checklist(result: Evaluation) -> Section:
    """Answer for the development of a model."""
    setup = result.setup
    has_missing = result.missing.empty or result.missing.any(axis=None)
    covariates, missing = setup.references.adjusted, _see("Missing scores", "Methods")
    is_fitted = setup.models[0] in fitted_models(result)
    answers = {
        "7": f"{setup.words.record.capitalize()}s were checked for {setup.words.checked}.",
        "8": f"The outcome was {setup.target.phrase}. {_see('Methods')}",
        "9": f"Predictions were made from {setup.images}"
        f"{f', with adjustment for {joined(covariates)}' if covariates else ''}.",
        "10": _see("Learning curve") if result.has_learning_curve else "",
        "11": missing if has_missing else "No included person lacks a score.",
        "12": f"Accuracy was estimated by {setup.design.scheme()}. {_see('Methods')}",
        "12d": _handling_of_sites(result),
        "16": "The same sample served for both, through cross-validation.",
        "20, 21": f"{len(result.people):,} people were found, {setup.n_included:,} were included "
        f"and {setup.n_tested:,} were tested. "
        + _see("Who was included", *(["The sample"] if len(result.sample) else [])),
        "22": "'prognome run' saves the main model as model.npz, or says why it cannot.",
        "23": _see("Accuracy", *(["Calibration"] if is_fitted else [])),
        "23b": _by_site(result, setup.references.sites),
    }
    return _section(result, answers, setup.words.record)


def validation_checklist(result: Prediction) -> Section:
    """Answer for an external validation."""
    model, table = result.model, result.predictions
    levels = result.subgroups.get("column", ())
    sites = [name for name in dict.fromkeys(levels) if is_site_title(name)]
    sites += [model.sites.column] if model.sites else []
    answers = {
        "7": f"{words_for(model.spaces).record.capitalize()}s were compared with the range of the "
        f"training data, and {counted(result.n_unusual, 'person', 'was')} flagged.",
        "8": f"The outcome was {model.outcome.phrase}.",
        "9": "Predictions were made from "
        f"{describe_features(model.spaces, model.formula.n_features)}.",
        "11": "Accuracy was measured only in people who have the outcome.",
        "12": f"The saved model was applied unchanged. {_see('Methods')}",
        "12d": "The same model served every site; nothing was estimated for any one of them.",
        "20, 21": f"Of {counted(len(table), 'new person')}, {result.n_scored:,} could be scored. "
        f"The model was trained on {model.record.n_trained:,} people.",
        "22": "The model is in its model file.",
        "23": _see("Accuracy"),
        "23b": _by_site(result, sites),
        "24": "The model was not updated.",
    }
    if model.recalibration:
        answers["24"] = f"The model was recalibrated. {_see('Methods')}"
    if result.is_recalibration:
        answers["12"] = _see("Methods")
    return _section(result, answers, words_for(model.spaces).record)


def _see(*headings: str) -> str:
    """Point to sections of the same report."""
    return f"See {joined(f'“{heading}”' for heading in headings)}."


def _handling_of_sites(result: Evaluation) -> str:
    references = result.setup.references
    if not references.sites:
        return "No column marks sites, so everyone was treated as coming from one site."
    site = references.sites[0]
    steps = [f"Each level of {site} had its own mean"] if site in references.adjusted else []
    steps = steps or [f"The model did not adjust for {site}"]
    steps += ["whole sites were left out of training"] if references.leaves_sites_out else []
    return (
        f"{joined(steps)}. The weights of the {result.setup.words.features} were the same at all "
        "sites, and their variation was not estimated. R² was also measured within sites."
    )


def _by_site(result: Evaluation | Prediction, sites: Sequence[str]) -> str:
    """Give the lowest and the highest error among the sites."""
    metric, table = result.target.family.error_metric, result.subgroups
    if not (site := next((name for name in sites if name in set(table.get("column", ()))), None)):
        return "Not examined."
    rows = table[(table["column"] == site) & (table["metric"] == metric)]
    errors = rows.loc[rows["model"] == rows["model"].iloc[0], "value"]
    return (
        f"{result.target.metrics[metric].title} ran from {amount(errors.min())} to "
        f"{amount(errors.max())} over the levels of {site}. {_see('Accuracy by group')}"
    )


def _section(result: Evaluation | Prediction, known: Mapping[str, str], record: str) -> Section:
    of_family = result.target.family.answer_checklist(is_training=isinstance(result, Evaluation))
    answers = {**of_family, **known}
    if len(result.subgroups):
        answers["14"] = (
            f"Accuracy is given by {joined(result.subgroups['column'].unique())}. "
            + _see("Accuracy by group")
        )
    rows = [
        [item, topic, answers.get(item, ""), rest.format(record=record)]
        for item, (topic, rest) in _TOPICS.items()
        if rest or item in answers
    ]
    explanation = (
        "Journals ask for the TRIPOD+AI checklist (Collins et al., 2024). These are its topics in "
        "brief; fill in the checklist itself."
    )
    table = TextTable(["Item", "Topic", "From this run", "Left to you"], rows, 4)
    return Section("Reporting checklist", explanation, [table, cited(explanation)])
