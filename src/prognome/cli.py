"""The ``prognome`` command.

Heavy imports wait inside the commands, until the study file has been checked. So help, and the
message about a mistake in that file, come at once.
"""

import io
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, CycloptsError, Parameter

from prognome.errors import InputError
from prognome.machine import LEAST_ADDRESS_SPACE, address_space, size_text
from prognome.version import __version__

if TYPE_CHECKING:
    from prognome.console.screen import Screen
    from prognome.engine.runner import Runner
    from prognome.study.commands import Output
    from prognome.study.load import Study

app = App(
    name="prognome",
    help="Predict behaviour and treatment response from brain images.\n\n"
    "To see an example, start with demo. For your own data, use init, then check, then run.",
    version=__version__,
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
Flag = Annotated[bool, Parameter(negative="", show_default=False)]
Several = Parameter(negative="", consume_multiple=True)
Figures = Literal["svg", "png"]
StudyPath = Annotated[Path, Parameter(help="The study file, such as study.toml.")]
_DEMO_PURPOSES = (
    "Example 1 of 3 predicts a test score, and compares ways to fill missing scores.",
    "Example 2 of 3 predicts how much symptoms will change, in a very small sample.",
    "Example 3 of 3 predicts who gains more from a drug, in a trial with two arms.",
)


@app.command(sort_key=1)
def init(folder: Path, /, *, out: Path | None = None) -> None:
    """Look at the data in a folder, and write a first study file for you to edit.

    Parameters
    ----------
    folder
        The folder with the table of participants and the scans. Subfolders are searched too.
    out
        The study file to write. By default it is study.toml in that folder.
    """
    from prognome.study.drafting.draft import write_draft

    study = out or folder / "study.toml"
    write_draft(folder, study)
    sys.stdout.write(
        f"Wrote {study}.\n"
        "Open it, read its comments, and choose the outcome under [target].\n"
        "Then give it to 'prognome check'.\n"
    )


@app.command(sort_key=2)
def check(study: StudyPath, /, *, jobs: int | None = None) -> None:
    """Check a study before you run it: who takes part, what is missing, how long it takes.

    Parameters
    ----------
    jobs
        The number of processor cores to estimate the time for. By default, all of them.
    """
    from prognome.study.preflight import checked_study

    began = monotonic()
    checked_study(study)
    from prognome.console.screen import Screen
    from prognome.engine.runner import Runner
    from prognome.study.check import check_study
    from prognome.study.load import load_study

    screen, runner = Screen(), Runner(jobs)
    screen.show_findings(check_study(screen.load(partial(load_study, study)), runner, began))


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The options of ``run``, ``simulate`` and ``plan``.

    Parameters
    ----------
    out
        The folder for the results.
    jobs
        The number of processor cores to use. By default, all of them.
    scheduler
        Run on a Dask cluster, whose scheduler has this address. It replaces the cluster section of
        the study file.
    overwrite
        Replace results in that folder that came from other data or settings.
    figures
        The format of the figure files.
    """

    out: Path
    jobs: int | None = None
    scheduler: str | None = None
    overwrite: Flag = False
    figures: Figures = "svg"


@app.command(sort_key=3)
def run(study: StudyPath, /, *, options: RunOptions) -> None:
    """Test how well the images predict the outcome, and write a report and a model."""
    screen, loaded, output, runner = _prepare(study, options)
    from prognome.study.commands import run_study

    screen.show_evaluation(run_study(loaded, output, runner), options.out)


@app.command(sort_key=6)
def simulate(study: StudyPath, /, *, options: RunOptions) -> None:
    """Compare ways to fill in missing scores, by hiding scores that you have."""
    screen, loaded, output, runner = _prepare(study, options)
    from prognome.study.commands import simulate_study

    screen.show_simulation(simulate_study(loaded, output, runner), loaded.dataset, options.out)


def _prepare(study: Path, options: RunOptions) -> "tuple[Screen, Study, Output, Runner]":
    """Check a study file before any heavy import, and then read its data."""
    from prognome.study.preflight import checked_study

    checked_study(study)
    from prognome.console.screen import Screen
    from prognome.engine.runner import Runner
    from prognome.study.commands import Output
    from prognome.study.load import load_study

    screen, output = Screen(), Output(options.out, options.overwrite, options.figures)
    runner = Runner(options.jobs, progress=screen.progress)
    loaded = screen.load(partial(load_study, study)).on_scheduler(options.scheduler)
    return screen, loaded, output, runner


@app.command(sort_key=5)
def plan(
    study: StudyPath,
    /,
    *,
    n: Annotated[list[int], Several],
    r2: Annotated[list[float], Several, Parameter(name="--r2")],
    dropout: float = 0.0,
    prevalence: float | None = None,
    treated: float = 0.5,
    cohorts: int = 4,
    options: RunOptions,
) -> None:
    """Estimate how many people a study needs, from the scans of a pilot study.

    The outcomes are simulated, so the pilot needs none.

    Parameters
    ----------
    n
        The sample sizes to try, such as 40 80 160.
    r2
        The true effect sizes to try, such as 0 0.1 0.2. Each is the R² that a linear model would
        reach with unlimited people, if the effect is spread over all features. For a trial with two
        arms, it is the share of the outcome's variance that is due to differences in benefit.
    dropout
        The share of people whom you expect to drop out, such as 0.15.
    prevalence
        For an outcome of two classes, the share of people in the positive one.
    treated
        With two arms, the share of people who get the treatment.
    cohorts
        How many cohorts of each size to simulate. More take longer, and give more precise figures.
    """
    from prognome.study.preflight import checked_pilot

    checked_pilot(study)
    from prognome.console.screen import Screen
    from prognome.engine.runner import Runner
    from prognome.planning.scenarios import Scenarios
    from prognome.study.commands import Output, plan_study
    from prognome.study.load import load_pilot

    scenarios = Scenarios(
        n=n, r2=r2, dropout=dropout, prevalence=prevalence, treated=treated, cohorts=cohorts
    )
    screen, output = Screen(), Output(options.out, options.overwrite, options.figures)
    runner = Runner(options.jobs, progress=screen.progress)
    pilot = screen.load(partial(load_pilot, study)).on_scheduler(options.scheduler)
    screen.show_plan(plan_study(pilot, scenarios, output, runner), pilot.dataset, options.out)


@app.command(sort_key=4)
def predict(
    model: Path,
    study: Path,
    /,
    *,
    out: Path,
    level: float = 0.9,
    recalibrate: Flag = False,
    pages: Flag = False,
    overwrite: Flag = False,
    figures: Figures = "svg",
) -> None:
    """Predict new people with a saved model, and test it if their outcomes are known.

    Parameters
    ----------
    model
        The model.npz that 'prognome run' wrote.
    study
        A study file with the new people. It needs no target section.
    out
        The folder for the results.
    level
        The level of the prediction intervals. At 0.9, they should hold 90% of the true outcomes.
    recalibrate
        Adjust the model to a new site or clinic, using the people whose outcome is known, and save
        the adjusted model.
    pages
        Also write a printable page for each person, for up to 200 people.
    overwrite
        Replace the predictions, plan or simulation in that folder.
    figures
        The format of the figure files.
    """
    from prognome.readers.files import require_file
    from prognome.study.preflight import checked_new_people

    require_file(model)
    checked_new_people(study)
    from prognome.console.screen import Screen
    from prognome.prediction.predictor import Predictor
    from prognome.storage.model_file import load_model
    from prognome.study.commands import Output, predict_study
    from prognome.study.new_people import load_new_people

    screen, loaded = Screen(), load_model(model)
    if not isinstance(loaded, Predictor):
        raise InputError(
            f"{model} holds an estimator alone, with no atlas or errors. Use it from Python."
        )
    people = screen.load(partial(load_new_people, study, loaded))
    output, wishes = Output(out, overwrite, figures), {"recalibrate": recalibrate, "pages": pages}
    result = predict_study(people, loaded, model, output, level, **wishes)
    screen.show_prediction(result, people.dataset, out)


@app.command(sort_key=0)
def demo(*, out: Path = Path("prognome-demo"), jobs: int | None = None) -> None:
    """Try prognome on simulated data: run three example studies and predict two new people.

    Parameters
    ----------
    out
        The folder for the studies and their results.
    jobs
        The number of processor cores to use. By default, all of them.
    """
    from prognome.demo import NEW_PEOPLE, write_demo

    for study, purpose in zip(studies := write_demo(out), _DEMO_PURPOSES, strict=True):
        sys.stdout.write(f"\n{purpose}\n")
        run(study, options=RunOptions(out=study.parent / "results", jobs=jobs, overwrite=True))
    sys.stdout.write("\nLast, the models of examples 2 and 3 each predict one new person.\n")
    for person in (out / path for path in NEW_PEOPLE):
        model = person.parent / "results" / "model.npz"
        predict(model, person, out=person.parent / "prediction", overwrite=True)
    first = studies[0].parent / "results" / "report.html"
    sys.stdout.write(
        f"\nThe demo has finished. Open this report first, in a web browser:\n{first}\n"
    )


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Bad input gives one message and status 2; any other error is a bug."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        _require_room_to_start()
        app(arguments, exit_on_error=False, print_error=False)
    except (InputError, CycloptsError) as error:
        sys.stderr.write(f"Error: {error}\n")
        return 2
    except MemoryError as error:  # estimates cannot foresee every allocation
        sys.stderr.write(
            f"Error: There is not enough memory. {str(error).rstrip('.') or 'It ran out'}. Ask "
            "for more (see also 'ulimit -v'), lower --jobs, or use a smaller atlas or mask. The "
            "same command then goes on from here.\n"
        )
        return 2
    except KeyboardInterrupt:
        sys.stderr.write("Interrupted. The same command goes on from here.\n")
        os._exit(130)  # a plain exit would wait for the kernels in flight
    return 0


def _require_room_to_start() -> None:
    if (limit := address_space()) and limit < LEAST_ADDRESS_SPACE:
        raise InputError(
            f"'ulimit -v' allows {size_text(limit)} of memory, and prognome needs "
            f"{size_text(LEAST_ADDRESS_SPACE)} to start. Raise the limit, or ask your cluster for "
            "a job with more memory."
        )
