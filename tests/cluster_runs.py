"""Run one small study of several models, here or on a cluster."""

from studies import QUICK, REST, write_study

from prognome.cli import main
from prognome.storage.progress import ProgressStore

ANALYSIS = QUICK.replace("permutations = 0", "permutations = 128") + (
    'models = ["ridge-cpm", "rf"]\n[models.rf]\nn_estimators = 9\n'
    "[imputers.missforest]\nn_estimators = 5\n[simulation]\nrates = [0.2]\ntrials = 2\n"
)


def run(folder, out, *options, section="", name="run"):
    target = 'measure = "score"\nauxiliary = ["other"]'
    study = write_study(folder, REST, target=target, rest=ANALYSIS + section)
    return main([name, str(study), "--out", str(folder / out), *options])


def after_saving(monkeypatch, count, action):
    put, saved = ProgressStore.put, []

    def put_then_act(*arguments):
        saved.append(put(*arguments))
        if len(saved) == count:
            action()

    monkeypatch.setattr(ProgressStore, "put", put_then_act)
