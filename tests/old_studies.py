"""Write simulated studies of every kind, with their results and models, as a release writes them.

With that release on the path: ``python tests/old_studies.py tests/storage/version-N``.
"""

import contextlib
import json
import re
import shutil
import sys
from dataclasses import asdict, replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

import prognome
from prognome.cli import main
from prognome.models.catalogue import MODELS
from prognome.storage.manifest import FORMAT_VERSION

# Patients have no outcomes. Their predictions are the ones that are kept.
COHORTS = {"training": 60, "clinic": 30, "patients": 6}
OUTCOMES = ["memory", "reading", "naming", "diagnosis", "after", "recovered", "recall"]
TASKS = {
    "rest": 'connectomes = "{0}/rest.npz"\nnodes = "nodes.csv"',
    "later": 'connectomes = "{0}/later.npz"\nnodes = "nodes.csv"',
    "shift": 'change = ["rest", "later"]\nkeep = ["rest"]',
    "tracts": 'connectomes = "{0}/tracts.npz"\nnodes = "nodes.csv"',
    "task": 'maps = "{0}/maps.nii.gz"\nids = "table"\n'
    'mask = {{ atlas = "atlas.nii.gz", labels = [1, 2] }}',
    "surface": 'maps = "{0}/maps.dscalar.nii"\nids = "table"',
    "regions": 'table = "{0}/regions.csv"',
    "loads": 'table = "{0}/loads.csv"',
}
QUICK = "[analysis]\nfolds = 3\nrepeats = 1\npermutations = 19\nlearning_curve = false\n"
CRITERIA = 'better = "lower"\nrange = [0, 52]\nresponder = "50%"\nremission = 10'
NEW = "independent = true" * (FORMAT_VERSION > 3)
CHANGE = '[target]\nbefore = "before"\nafter = "after"\n'
# The first version that can run it, its tasks, and its keys from those of [participants] onward.
STUDIES = {
    "number": (2, "rest tracts", f"""site = "site"\ngroup = "family"\nconfounds = ["age", "motion"]
include = ["age > 18.5"]\nexclude = ["training-60"]\n[target]\nmeasure = "memory"
[analysis]\nmodels = ["ridge"]\nfolds = 3\nrepeats = 2\npermutations = 19
{'lesions = "network"' * (FORMAT_VERSION > 2)}"""),
    "classes": (2, "rest", """predictors = ["duration", "sex"]\n[target]\nmeasure = "diagnosis"
[analysis]\nmodels = ["ridge-cpm"]\nfolds = "leave-one-site-out"\npermutations = 19
subgroups = ["sex"]\nlearning_curve = false\n[models.ridge-cpm]\nthreshold = 0.1"""),
    "change": (2, "task surface", f"""{CHANGE}{CRITERIA * (FORMAT_VERSION > 2)}
{QUICK}models = ["blend", "svm"]\npermute = "primary"\nintervals = false
[models.blend]\nn_estimators = 5\nn_selection_trees = 10"""),
    "latent": (2, "regions loads", f"""[target]\nlatent = ["reading", "naming"]
auxiliary = ["recall"]\n{QUICK}imputers = ["pca", "missforest"]\npermute = "primary"
[imputers.missforest]\nn_estimators = 5"""),
    "predictors": (2, "", f"""predictors = ["age", "duration", "sex", "ward"]
categories = ["ward"]\n{CHANGE}adjust_baseline = false\n{QUICK}"""),
    "trial": (3, "rest", f"""site = "site"\npredictors = ["age"]\n{CHANGE}{CRITERIA}
arm = "arm"\ncontrol = "placebo"\ntreatment = ["low", "high"]\n{QUICK}models = ["ridge"]"""),
    "trial-classes": (3, "regions", f"""[target]\nmeasure = "recovered"\nbetter = "higher"
arm = "arm"\ncontrol = "placebo"\ntreatment = ["low", "high"]\n{QUICK}models = ["ridge"]"""),
    "outcomes": (3, "rest later shift", f"""site = "site"\nconfounds = ["age"]
[target]\nmeasure = ["memory", "diagnosis"]\npositive = {{ diagnosis = "control" }}
{QUICK}models = ["ridge"]\nharmonise = true\nlesions = false"""),
    "mask": (3, "rest", f"""[target]\nmeasure = "after"\nbetter = "lower"\nremission = 10
{QUICK}models = ["mask", "sparse"]\nconsensus = 0.9\n[models.mask]\nsigned = "mask.csv"
[models.sparse]\nmodel = "cpm"\nsparsity = 0.1"""),
    "simulation": (2, "rest", f"""confounds = ["age"]\n[target]\nmeasure = "reading"
auxiliary = ["naming", "recall"]\n{QUICK}imputers = ["complete", "mean"]
[simulation]\nrates = [0.2]\ntrials = 2\nmechanism = ["mcar", "mar"]\nby = 'age'"""),
    "adjusted-classes": (4, "regions", f"""site = "site"\nconfounds = ["age"]
[target]\nmeasure = "diagnosis"\n{QUICK}models = ["ridge", "svm"]\nsubgroups = ["duration"]"""),
    "adjusted-change": (4, "regions", f"""predictors = ["duration"]\n{CHANGE}{CRITERIA}
{QUICK}models = ["ridge"]\nsubgroups = ["recall", "sex"]"""),
    "latent-simulation": (4, "regions", f"""[target]\nlatent = ["reading", "naming", "recall"]
{QUICK}imputers = ["complete", "pca"]\n[simulation]\nrates = [0.2]\ntrials = 2"""),
}  # fmt: skip
# The first version, the study whose model is used, the people, their keys, and the options.
PREDICTIONS = {
    "validation": (2, "classes", "clinic", '[analysis]\nsubgroups = ["sex"]', ""),
    "prediction": (2, "change", "patients", "", "--level 0.8"),
    "related": (3, "number", "clinic", f'{NEW}\n[target]\nrelated = ["recall"]', ""),
    "recalibrated-change": (3, "change", "clinic", NEW, "--recalibrate"),
    "recalibrated-classes": (3, "classes", "clinic", "", "--recalibrate"),
    "trial-prediction": (3, "trial", "patients", "", ""),
    "validated-change": (4, "adjusted-change", "clinic", NEW, ""),
    "validated-latent": (4, "latent", "clinic", NEW, ""),
    "validated-trial": (4, "trial-classes", "clinic", NEW, "--pages"),
}
# The first version, the keys of the pilot, and further options.
PLANS = {
    "plan": (3, QUICK, "--n 30 40 --dropout 0.1"),
    "plan-classes": (4, f'confounds = ["age"]\n{QUICK}', "--n 50 --prevalence 0.4"),
    "plan-trial": (4, f'{CHANGE}arm = "arm"\ncontrol = "placebo"\n{QUICK}', "--n 50"),
}
WITH_PICTURES = "simulation"


def write_cohort(name, n, rng):
    (folder := Path(name)).mkdir()
    ids, place = [f"{name}-{number + 1:02}" for number in range(n)], np.arange(n)
    trait, motion, before = rng.normal(size=n), rng.lognormal(-2, 0.7, n), rng.normal(28, 3, n)
    sites = {"training": ["north", "south", "east"], "clinic": ["west"]}
    site = np.resize(sites.get(name, ["north", "west"]), n)
    arm = rng.permutation(np.resize(["placebo", "low", "placebo", "high"], n))
    gain = trait * np.where(arm == "placebo", 0.2, 1.2) + rng.normal(0, 0.4, n)

    def score(gap):
        return np.where(place % 11 == gap, np.nan, trait + rng.normal(0, 0.5, n))

    people = pd.DataFrame(
        {
            "age": rng.uniform(18, 60, n),
            "motion": motion,
            "site": site,
            "family": [f"{name}-family-{number}" for number in place // 6 * 3 + place % 3],
            "sex": rng.choice(["female", "male"], n),
            "ward": place % 4 + 1,
            "duration": 9 + score(2) + rng.normal(0, 2, n),
            "arm": arm,
            "before": before,
            "after": np.clip(before / 2 - 4 * gain, 0.5, None),
            "recovered": np.where(gain > 0, "yes", "no"),
            "diagnosis": np.where(trait + rng.normal(0, 0.5, n) > 0, "patient", "control"),
            "memory": 60 + 8 * score(10) - 20 * np.log(motion) + 6 * (site == "north"),
            **{"reading": score(3), "naming": score(5), "recall": score(7)},
        },
        pd.Index(ids, name="participant_id"),
    )
    people.drop(columns=OUTCOMES * (name == "patients")).round(3).to_csv(folder / "people.csv")

    def scans(size):
        signal = np.outer(trait, np.resize([1, 0, 0, -1, 0, 0, 0], size))
        return (rng.normal(size=(n, size)) + signal + (site == "south")[:, None] / 2).round(1)

    edges = {"rest": scans(45) / 8, "later": scans(45) / 8, "tracts": np.exp(4 + scans(45)) // 1}
    edges["tracts"][1] = edges["rest"][2, 5] = np.nan
    for task, values in edges.items():
        np.savez_compressed(folder / task, edges=values, participant_id=ids, n_nodes=10)
    tables = {"regions": 20 + scans(6) * np.arange(1, 7) / 2, "loads": np.maximum(scans(5) - 1, 0)}
    for task, values in tables.items():
        table = pd.DataFrame(values, people.index).add_prefix(f"{task}_")
        table.round(2).to_csv(folder / f"{task}.csv")
    nib.save(volume(scans(12).T.reshape(2, 3, 2, n)), folder / "maps.nii.gz")
    cortex = nib.cifti2.BrainModelAxis.from_surface(np.arange(2, 12), 20, "CortexLeft")
    image = nib.Cifti2Image(scans(10).astype(np.float32), (nib.cifti2.ScalarAxis(ids), cortex))
    nib.save(image, folder / "maps.dscalar.nii")


def volume(values):
    return nib.Nifti1Image(values.astype(np.float32), np.diag([-6.0, 6, 6, 1]))


def write_inputs():
    rng = np.random.default_rng(0)
    for name, n in COHORTS.items():
        write_cohort(name, n, rng)
    nodes = pd.DataFrame(rng.integers(-50, 50, (10, 3)), columns=["x", "y", "z"])
    nodes = nodes.assign(node=list("ABCDEFGHIJ"), network=["visual", "motor"] * 5)
    nodes.to_csv("nodes.csv", index=False)
    nib.save(volume((np.arange(12).reshape(2, 3, 2) + 4) // 6), "atlas.nii.gz")
    Path("mask.csv").write_text("node_a,node_b,sign\n1,2,1\n1,9,1\n1,5,-1\n2,4,-1\n")


def study_file(name, cohort, tasks, keys=""):
    brain = "".join(f"\n[brain.{task}]\n{TASKS[task].format(cohort)}" for task in tasks.split())
    top = f'simulated = true\nseed = 3\n[participants]\ntable = "{cohort}/people.csv"\n'
    Path(f"{name}.toml").write_text(f"{top}{keys}{brain}\n", encoding="utf-8")
    return f"{name}.toml"


def command(words, out):
    if main([*words.split(), "--out", out]):
        sys.exit(f"'{words}' failed.")
    Path(out, ".progress.sqlite").unlink(missing_ok=True)
    if out != WITH_PICTURES:  # they are nine tenths of a folder
        shutil.rmtree(Path(out, "report-figures"), ignore_errors=True)
        report = Path(out, "report.html")
        report.write_bytes(re.sub(rb'="data:[^"]*', b'="', report.read_bytes()))


def meaning(path):
    """What a study file asks for, as JSON. Of an estimator's parameters, those that it sets."""
    study = prognome.load_study(path)

    def described(estimators, asked):
        return [
            [name, type(each).__name__, {k: v for k, v in vars(each).items() if k in keys}]
            for name, each in estimators.items()
            for keys in [asked.get(name, ())]
        ]

    plans = [
        {
            "target": [type(plan.target).__name__, asdict(plan.target)],
            "design": asdict(plan.design),
            "missingness": asdict(plan.missingness),
            "models": described(plan.models, study.file.models),
            "imputers": list(plan.imputers),
        }
        for plan in getattr(study, "plans", [study.plan])
    ]
    tasks = [[name, type(each).__name__, each.size] for name, each in study.dataset.spaces.items()]
    found = {"plans": plans, "tasks": tasks, "people": len(study.dataset.ids)}
    return json.loads(json.dumps(found, default=lambda mask: mask.pairs.tolist()))


def predictions(folder, model, patients):
    """All that a model says of the patients, as a table. An estimator alone gives one column."""
    fitted = prognome.load_model(folder / model)
    if not isinstance(fitted, prognome.Predictor):
        X = np.random.default_rng(0).uniform(-0.3, 0.3, (6, fitted.n_features))
        return pd.DataFrame({"predicted": fitted.predict(X)})
    people = prognome.load_new_people(folder / patients, fitted).dataset
    return prognome.predict(fitted, people).predictions


def command_of(name):
    """Write the study file of a folder, and return its command."""
    if name in STUDIES:
        verb = "simulate" if name.endswith("simulation") else "run"
        return f"{verb} {study_file(name, 'training', *STUDIES[name][1:])} --jobs 1"
    if name in PREDICTIONS:
        _, model, cohort, keys, options = PREDICTIONS[name]
        people = study_file(name, cohort, STUDIES[model][1], keys)
        return f"predict {model}/model.npz {people} {options}"
    _, keys, options = PLANS[name]
    pilot = study_file(name, "training", "rest", keys)
    return f"plan {pilot} {options} --r2 0.3 --cohorts 2 --jobs 1"


def write_folders():
    """Return the study file of the patients who suit each folder's models."""
    patients = {}
    for name, (since, source, *_) in (STUDIES | PREDICTIONS | PLANS).items():
        if since <= FORMAT_VERSION:
            command(words := command_of(name), name)
            if words.startswith("run"):
                patients[name] = study_file(f"{name}-patients", "patients", source)
            elif name in PREDICTIONS:
                patients[name] = patients[source]
    return patients


def write_models():
    """Train every kind of model on one study, and keep only the model."""
    Path("models").mkdir()
    study = prognome.load_study("simulation.toml")
    design = replace(study.plan.design, permutations=0, intervals=False)
    sizes = {"n_estimators": 3, "n_selection_trees": 10}
    for kind in sorted(set(MODELS) - {"mask"}):
        model = MODELS[kind]()
        model.set_params(**{key: sizes[key] for key in sizes.keys() & model.get_params()})
        result = prognome.evaluate({kind: model}, study.dataset, study.plan.target, design=design)
        prognome.save_model(prognome.train(result), f"models/{kind}.npz")
    X = np.nan_to_num(study.dataset.X)
    alone = prognome.StackedRidge(edges="correlations").fit(X, X[:, 0] + X[:, 7])
    prognome.save_model(alone, "models/estimator-alone.npz")
    return {"models": "classes-patients.toml"}


def write_expected(patients):
    Path("expected").mkdir()
    studies = {name: meaning(f"{name}.toml") for name in STUDIES if Path(name).exists()}
    Path("expected/studies.json").write_text(json.dumps(studies) + "\n")
    tables = {
        (path.as_posix(), people): predictions(Path(), path, people)
        for folder, people in patients.items()
        for path in sorted(Path(folder).glob("*.npz"))
        if path.name != "result.npz"
    }
    for (model, people), table in tables.items():
        name = model.removesuffix(".npz").replace("/", "_")
        table.assign(model=model, study=people).to_csv(f"expected/{name}.csv", index=False)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    with contextlib.chdir(sys.argv[1]):
        write_inputs()
        write_expected(write_folders() | write_models())
