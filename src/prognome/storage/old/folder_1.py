"""Read a result folder of format 1, which kept its words only in its report."""

import html
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from prognome.data.spaces import EdgeSpace, Space, SurfaceSpace, VoxelSpace
from prognome.engine.design import Design
from prognome.engine.references import CONFOUNDS, MEAN, References
from prognome.prediction.predictor import Predictor
from prognome.prediction.result import Prediction
from prognome.results.evaluation import Evaluation
from prognome.results.origin import Origin
from prognome.results.records import Importance, Setup, Verdict
from prognome.simulation.missingness import PAPER_RATES, Missingness
from prognome.simulation.simulate import Simulation
from prognome.storage.archive import require
from prognome.storage.manifest import Manifest
from prognome.storage.model_file import load_model
from prognome.storage.old.formats_2_to_4 import with_parts
from prognome.storage.result_file import INPUTS, MODEL, REPORT, Result, table_files
from prognome.storage.writers import read_tsv, task_labels
from prognome.targets.base import Target
from prognome.targets.change import BASELINE, ChangeTarget
from prognome.targets.classes import ClassTarget
from prognome.targets.latent import LatentTarget
from prognome.targets.measure import MeasureTarget

_TEXT = """model imputer other_model other_imputer metric participant_id role missing_scans gap
trait called column level mechanism target flag file sha256 task node node_1 node_2
network region"""
# The columns of tables that were not written when they had no rows.
_COLUMNS = {
    "scores.tsv": "model imputer metric value low high p",
    "significance.tsv": "model imputer metric statistic permutations p p_familywise",
    "learning_curve.tsv": "n_training metric value low high gain gain_low gain_high",
    "gaps.tsv": "gap people trait with_gap others effect p q",
    "subgroups.tsv": "column level people model metric value low high",
}

# Tried only at the start of a word: a picture is one word of some 100,000 characters.
_NO_IMPUTATION = r"(?<![^\s>])([^\s>]+) uses no imputed value, so"


@dataclass(frozen=True, eq=False, repr=False)
class PrintedPrediction(Prediction):
    """Predictions whose folder does not hold their model, so their report cannot be made anew."""

    outcome: Target
    report: str
    headline: str

    @property
    def target(self) -> Target:
        """What was predicted."""
        return self.outcome

    @property
    def verdict(self) -> Verdict:
        """The headline as it was printed."""
        if self.scores.empty:
            return Verdict("untested", self.headline, ())
        beats = "The model beats every comparator" in self.headline
        return Verdict("supported" if beats else "not supported", self.headline, ())

    def titled(self, title: str) -> str:
        """Return the report as it was printed, under any title."""
        heading = "(<(?:title|h1)>[^:]*: )[^<]*"
        return re.sub(heading, lambda found: found[1] + html.escape(title), self.report)


class _Folder:
    """The tables, the settings and the report, in which no text of the user's looks like a tag."""

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path, self.files = path, manifest.files
        self.settings: dict[str, Any] = defaultdict(dict, {"seed": 0, **manifest.settings})
        self.report = (path / REPORT).read_text(encoding="utf-8")
        _require_end("</html>" in self.report, REPORT)
        self.lead = self.find('<p class="lead">(.*?)</p>')
        self.remarks = self.find("<p>(.*?)</p>", within='<div class="verdict.*?</div>')
        self.notes = self.find("<li>(.*?)</li>", within="<h2>Notes</h2>.*?</section>")
        self.methods = self.find('<p class="draft">(.*?)</p>')
        software = self.find(r"<p>Run with (prognome .*?)\.</p>")[0].split(", ")
        self.origin = Origin(
            self.find("<h1>(.*?)</h1>")[0],
            '<p class="simulated">' in self.report,
            self.table(INPUTS),
            dict(each.split(" ") for each in software),
        )

    def find(self, pattern: str, within: str = ".*") -> tuple[str, ...]:
        part = "".join(re.findall(within, self.report, re.DOTALL))
        return tuple(map(html.unescape, re.findall(pattern, part, re.DOTALL)))

    def table(self, file: str) -> pd.DataFrame:
        if file not in self.files:
            return pd.DataFrame(columns=_COLUMNS.get(file, "").split())
        _require_end((self.path / file).read_bytes().endswith(b"\n"), file)
        return read_tsv(self.path / file, dict.fromkeys(_TEXT.split(), "str"))

    def parts(self, kind: type[Result]) -> dict[str, Any]:
        tables = {name: self.table(file) for name, file in table_files(kind).items()}
        return tables | {"notes": self.notes, "origin": self.origin}


def _require_end(has_end: bool, file: str) -> None:
    if not has_end:
        raise EOFError(f"{file} was cut short")


def read_folder_1(path: Path, manifest: Manifest) -> Result:
    """Take the numbers from the tables, and the words from the report."""
    folder = _Folder(path, manifest)
    if "simulation.tsv" in folder.files:
        return _simulation(folder)
    return _evaluation(folder) if "people.tsv" in folder.files else _prediction(folder)


def _simulation(folder: _Folder) -> Simulation:
    grid = {"repeats": folder.settings["analysis"].get("repeats", 1)}
    if folder.settings["simulation"].get("preset"):
        grid = {"rates": PAPER_RATES, "trials": 100, "repeats": 10}
    grid |= {k: v for k, v in folder.settings["simulation"].items() if k not in ("preset", "folds")}
    parts = folder.parts(Simulation)
    parts["notes"] += folder.remarks
    return Simulation(
        **parts,
        recommendations=folder.lead,
        methods=list(folder.methods),
        missingness=Missingness(**grid),
        n_people=int(folder.find(r"Liang and Scheinost, on (\d+) people")[0]),
        seed=folder.settings["seed"],
    )


def _prediction(folder: _Folder) -> Prediction:
    label = folder.find(r'<p class="draft">A \S+ model of (.*?), trained on')[0]
    parts: dict[str, Any] = folder.parts(Prediction) | {"model": None}
    parts["origin"] = replace(folder.origin, title=folder.origin.title.partition(": ")[2])
    outcome = _target(folder, label)
    level = folder.settings["level"]
    return PrintedPrediction(
        **parts,
        warnings=folder.remarks,
        level=level,
        outcome=outcome,
        report=folder.report,
        headline=" ".join(folder.lead),
    )


def _target(folder: _Folder, label: str) -> Target:
    keys = folder.settings["target"] or {}
    auxiliary = keys.get("auxiliary", ())
    if "Predictions are probabilities" in folder.report or "is the probability of" in folder.report:
        column, _, positive = label.partition(" = ")
        return ClassTarget(column, positive)
    if latent := keys.get("latent"):
        units = folder.find(r"The factor is in the units of (.*?)\. A test person")
        lead = latent.index(units[0]) if units else None
        return LatentTarget(latent, auxiliary, keys.get("scoring", "common"), lead)
    if keys.get("before") and keys.get("after"):
        return ChangeTarget(keys["before"], keys["after"], auxiliary, adjust_baseline=False)
    return MeasureTarget(label, auxiliary)


def _evaluation(folder: _Folder) -> Evaluation:
    parts, headline = folder.parts(Evaluation), folder.lead[0]
    parts["people"] = with_parts(parts["people"])
    curve = _COLUMNS["learning_curve.tsv"].split()  # it had no intervals
    parts["learning_curve"] = parts["learning_curve"].reindex(columns=curve)
    spaces, importance = _features(folder)
    if not importance:
        parts["notes"] += ("Nodes share names, so edges.tsv cannot say which edge is which.",)
    setup = _setup(folder, parts["scores"], parts["people"], spaces)
    findings: dict[str, Any] = {"The images": "supported", "These data": "not supported"}
    # Who lacked which score was only drawn. It is known only if nobody lacked any.
    nobody = pd.DataFrame(False, range(setup.n_included), setup.target.measures)
    return Evaluation(
        **parts,
        verdict=Verdict(findings.get(headline[:10], "untested"), headline, folder.remarks),
        importance=importance,
        permuted=None,
        missing=pd.DataFrame() if "<h2>Missing scores</h2>" in folder.report else nobody,
        methods=[[paragraph] for paragraph in folder.methods],
        setup=setup,
    )


def _setup(
    folder: _Folder, scores: pd.DataFrame, people: pd.DataFrame, spaces: dict[str, Space]
) -> Setup:
    """Predictors were confounds, the baseline was only a reference, and no column marked sites."""
    roles, analysis = folder.settings["participants"], folder.settings["analysis"]
    target = _target(folder, folder.find(r"Held-out accuracy for (.*?), by ")[0])
    confounds = tuple(dict.fromkeys([*roles.get("confounds", ()), *roles.get("predictors", ())]))
    design = Design(
        **{key: value for key, value in analysis.items() if key not in ("models", "imputers")},
        **{key: roles[key] for key in ("group", "categories") if key in roles},
        confounds=confounds,
        seed=folder.settings["seed"],
    )
    used = {BASELINE: (target.baseline,) if target.baseline else (), CONFOUNDS: confounds}
    columns = {MEAN: (), **{name: names for name, names in used.items() if names}}
    return Setup(
        target=target,
        design=design,
        references=References(columns, CONFOUNDS if confounds else MEAN, ()),
        models=[name for name in scores["model"].unique() if name not in columns],
        imputers=list(scores["imputer"].unique()),
        models_without_imputation=list(folder.find(_NO_IMPUTATION)),
        spaces=spaces,
        n_features=sum(space.size for space in spaces.values()),
        n_included=int((~people["role"].str.startswith("left out")).sum()),
        n_tested=int((people["role"] == "tested").sum()),
    )


def _features(folder: _Folder) -> tuple[dict[str, Space], dict[str, Importance]]:
    """Put the ranked rows of every task and model back in the order of the features."""
    tasks = {
        str(task): rows
        for file in ("edges.tsv", "voxels.tsv", "grayordinates.tsv")
        if file in folder.files
        for task, rows in folder.table(file).groupby("task", sort=False)
    }
    model = load_model(folder.path / MODEL) if (folder.path / MODEL).exists() else None
    saved = model.spaces if isinstance(model, Predictor) else {}
    spaces, ordered = dict[str, Space](), []
    for task, label in task_labels(saved or tasks).items():
        if "node_1" in (rows := tasks[task]):
            spaces[task] = saved.get(task) or _edge_space(folder, task, rows)
            ordered.append(_in_edge_order(spaces[task], rows))
        else:
            image = next(name for name in folder.files if name.startswith(f"task-{label}_model-"))
            spaces[task], rows = _map_space(nib.load(folder.path / image), rows)
            ordered.append(rows)
    if any(rows is None for rows in ordered):
        return spaces, {}
    # The report gave these for the first model alone.
    stabilities = folder.find(r"Patterns correlate (\S+) between folds") or ("n/a",)
    stabilities += folder.find(r"where noise gives 0, it is (\S+)\.<") or ("n/a",)
    importance = {}
    for name, rows in pd.concat(ordered).groupby("model", sort=False):
        require(len(rows) == sum(space.size for space in spaces.values()), "features")
        stages = rows.filter(like="_frequency").dropna(axis=1, how="all")
        importance[str(name)] = Importance(
            {str(s).removesuffix("_frequency"): v.to_numpy(float) for s, v in stages.items()},
            *rows[["pattern", "pattern_sd", "sign_agreement"]].to_numpy(float).T,
            *pd.to_numeric(stabilities, errors="coerce"),
        )
        stabilities = ("n/a", "n/a")
    return spaces, importance


def _edge_space(folder: _Folder, task: str, edges: pd.DataFrame) -> EdgeSpace:
    """The earlier a node is, the more edges begin at it."""
    nodes = folder.table("nodes.tsv")
    nodes = nodes[(nodes["task"] == task) & (nodes["model"] == edges["model"].iloc[0])]
    begun = edges["node_1"].value_counts().reindex(nodes["node"], fill_value=0)
    nodes = nodes.iloc[np.argsort(-begun.to_numpy())].filter(["node", "network"]).dropna(axis=1)
    return EdgeSpace(len(nodes), nodes.reset_index(drop=True))


def _in_edge_order(space: Any, edges: pd.DataFrame) -> pd.DataFrame | None:
    if (names := pd.Index(space.names)).has_duplicates:
        return None
    return edges.iloc[np.lexsort([names.get_indexer(edges[end]) for end in ("node_2", "node_1")])]


def _map_space(image: Any, rows: pd.DataFrame) -> tuple[Space, pd.DataFrame]:
    """Take the grid from an image of the results, and the mask and the regions from the rows."""
    is_surface = isinstance(image, nib.Cifti2Image)
    mask = np.zeros(image.shape[1:] if is_surface else image.shape, bool)
    if not is_surface:
        voxels = nib.affines.apply_affine(np.linalg.inv(image.affine), rows[["x", "y", "z"]])
        rows = rows.assign(position=np.ravel_multi_index(voxels.round().astype(int).T, mask.shape))
    rows = rows.sort_values("position", kind="stable")
    mask.flat[rows["position"].to_numpy()] = True
    named = rows.drop_duplicates("position").dropna(axis=1, how="all")
    regions = named["region"].to_numpy(str) if "region" in named else None
    if is_surface:
        return SurfaceSpace(mask, image.header.get_axis(1), regions), rows
    return VoxelSpace(mask, image.affine, regions), rows
