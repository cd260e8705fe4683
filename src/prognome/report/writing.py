"""Write the report of any result."""

from dataclasses import replace
from pathlib import Path
from typing import Protocol, runtime_checkable

from prognome.errors import InputError
from prognome.planning.plan import PowerPlan
from prognome.plotting.picture import Format
from prognome.prediction.result import Prediction
from prognome.report.each_person import patient_page
from prognome.report.evaluation_page import evaluation_page, outcomes_page
from prognome.report.page import Page
from prognome.report.plan_page import plan_page
from prognome.report.prediction_page import prediction_page
from prognome.report.simulation_page import simulation_page
from prognome.results.evaluation import Evaluation
from prognome.results.origin import Origin
from prognome.results.outcomes import Outcomes
from prognome.simulation.simulate import Simulation
from prognome.storage.result_file import REPORT, Result
from prognome.storage.result_folder import FIGURES
from prognome.storage.writers import Writer, text_file


@runtime_checkable
class Printed(Protocol):
    """A result whose report cannot be made anew, and which keeps the one that it had."""

    def titled(self, title: str) -> str:
        """Return that report under any title."""


def write_report(
    result: Result, path: str | Path, *, title: str | None = None, person: str | None = None
) -> None:
    """Write the report of an evaluation, a simulation, predictions or a plan as one HTML file.

    Parameters
    ----------
    result : Evaluation, Outcomes, Simulation, Prediction or PowerPlan
    path : str or Path
        A file that is there is replaced.
    title : str, optional
        By default the study's title for a result of :func:`load_results`, and else "prognome".
    person : str, optional
        The id of a new person, to write only their page, which names nobody else.
    """
    origin = result.origin if title is None else replace(result.origin, title=title)
    if person is not None:
        if type(result) is not Prediction:
            raise InputError("A person's page needs their prediction. Run 'predict' for them.")
        text = patient_page(result, person).html(origin.versions["prognome"])
    elif isinstance(result, Printed):
        text = result.titled(origin.title)
    else:
        text = _page(result, origin).html(origin.versions["prognome"])
    text_file(text)(Path(path))


def report_files(result: Result, figures: Format) -> dict[str, Writer]:
    """Return a result folder's report and its figures."""
    page = _page(result, result.origin)
    files = {
        f"{FIGURES}/{name}": _bytes(content)
        for picture in page.pictures
        for name, content in picture.files(figures).items()
    }
    return files | {REPORT: text_file(page.html(result.origin.versions["prognome"]))}


def _page(result: Result, origin: Origin) -> Page:
    if isinstance(result, Evaluation):
        return evaluation_page(result, origin)
    if isinstance(result, Outcomes):
        return outcomes_page(result, origin)
    if isinstance(result, Simulation):
        return simulation_page(result, origin)
    if isinstance(result, PowerPlan):
        return plan_page(result, origin)
    return prediction_page(result, origin)


def _bytes(content: bytes) -> Writer:
    return lambda path: path.write_bytes(content)
