"""Write small simulated studies and their results, to keep as a release wrote them.

With that release on the path: ``python tests/old_studies.py tests/storage/version-N``.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

IDS = ["007", "=1+1", *(f"s{number:02}" for number in range(3, 33))]
QUICK = "[analysis]\nfolds = 4\nrepeats = 1\n"
REST = '[brain.rest]\nconnectomes = "edges.npz"\nnodes = "nodes.csv"\n'
PEOPLE = 'simulated = true\nseed = 3\n[participants]\ntable = "people.csv"\n'
STUDIES = {
    "connectomes": f"""title = "Memory & <age>"
{PEOPLE}confounds = ["site"]
predictors = ["age"]
exclude = ["s32"]
{REST}[target]
measure = "memory"
auxiliary = ["reading"]
{QUICK}permutations = 19
""",
    "maps": f"""{PEOPLE}[brain.task]
maps = "maps.nii.gz"
ids = "table"
mask = {{ atlas = "atlas.nii.gz", labels = [1, 2] }}
[brain.surface]
maps = "maps.dscalar.nii"
ids = "table"
[target]
before = "before"
after = "after"
{QUICK}models = ["rf", "svm"]
permutations = 0
intervals = false
learning_curve = false
[models.rf]
n_estimators = 10
""",
    "classes": f"""{PEOPLE}{REST}[target]
measure = "diagnosis"
{QUICK}permutations = 9
subgroups = ["site"]
learning_curve = false
""",
    "simulation": f"""{PEOPLE}{REST}[target]
latent = ["age", "before", "after"]
{QUICK}imputers = ["complete", "mean"]
[simulation]
rates = [0.1, 0.2]
trials = 2
""",
    "prediction": f"""{PEOPLE}[brain.rest]
connectomes = "new-edges.npz"
nodes = "nodes.csv"
[target]
measure = "diagnosis"
[analysis]
subgroups = ["site"]
""",
}


def write_inputs(folder):
    rng, n = np.random.default_rng(0), len(IDS)
    trait, before = rng.normal(size=n), rng.normal(50, 5, n)
    people = {
        "participant_id": IDS,
        "memory": np.where(np.arange(n) % 7 == 6, np.nan, 100 + 15 * trait),
        "reading": trait + rng.normal(size=n) / 2,
        "age": rng.uniform(8, 18, n),
        "site": ["north", "south"] * (n // 2),
        "before": before,
        "after": before - 5 * trait,
        "diagnosis": np.where(trait > 0, "patient", "control"),
    }
    pd.DataFrame(people).round(2).to_csv(folder / "people.csv", index=False)
    nodes = pd.DataFrame(rng.integers(-50, 50, (6, 3)), columns=["x", "y", "z"])
    nodes = nodes.assign(node=["V1", "-V2", "10", "M1", "A1", "02"], network=["b", "a"] * 3)
    nodes.to_csv(folder / "nodes.csv", index=False)

    def scans(size):
        signal = np.outer(trait, np.isin(np.arange(size), [4, 5, 13]))
        return (rng.normal(size=(n, size)) / 10 + signal / 4).astype(np.float32)

    for name in ("edges.npz", "new-edges.npz"):
        np.savez_compressed(folder / name, edges=scans(15), participant_id=IDS, n_nodes=6)
    places = np.arange(24).reshape(2, 3, 4)
    volumes = {
        "maps": scans(24).T.reshape(2, 3, 4, n),
        "atlas": (places + 9) // 12,
    }
    for name, volume in volumes.items():
        image = nib.Nifti1Image(volume.astype(np.float32), np.diag([-6.0, 6, 6, 1]))
        nib.save(image, folder / f"{name}.nii.gz")
    cortex = nib.cifti2.BrainModelAxis.from_surface(np.arange(2, 16), 20, "CortexLeft")
    image = nib.Cifti2Image(scans(14), (nib.cifti2.ScalarAxis(IDS), cortex))
    nib.save(image, folder / "maps.dscalar.nii")


def write_results(folder):
    def prognome(*words, out):
        command = [sys.executable, "-m", "prognome", *words, "--out", out]
        subprocess.run(command, cwd=folder, check=True)
        shutil.rmtree(folder / out / "report-figures", ignore_errors=True)
        (folder / out / ".progress.sqlite").unlink(missing_ok=True)
        report = folder / out / "report.html"  # its pictures are nine tenths of the folder
        report.write_bytes(re.sub(rb'(<img src=")[^"]*', rb"\1", report.read_bytes()))

    for name, text in STUDIES.items():
        (folder / f"{name}.toml").write_text(text, encoding="utf-8")
    for name in ("connectomes", "maps", "classes"):
        prognome("run", f"{name}.toml", "--jobs", "1", out=name)
    prognome("simulate", "simulation.toml", "--jobs", "1", out="simulation")
    prognome("predict", "classes/model.npz", "prediction.toml", out="prediction")
    for name in ("connectomes", "maps", "classes"):
        prognome("predict", f"{name}/model.npz", f"{name}.toml", out="scratch")
        (folder / "scratch/predictions.tsv").rename(folder / f"{name}-predicted.tsv")
        shutil.rmtree(folder / "scratch")


if __name__ == "__main__":
    destination = Path(sys.argv[1])
    destination.mkdir()
    write_inputs(destination)
    write_results(destination)
