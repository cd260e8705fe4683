"""The pictures of a report's first screen, and Figure 1."""

from dataclasses import replace
from functools import partial

from prognome import plotting
from prognome.plotting.benefit import benefit_pictures
from prognome.plotting.patterns import Patterns, main_patterns
from prognome.plotting.picture import PaperFigure, Picture
from prognome.plotting.predictions import figures_of
from prognome.report.page import Part, Section
from prognome.results.evaluation import Evaluation
from prognome.storage.result_folder import FIGURE_1, FIGURES
from prognome.storage.writers import task_labels

# In inches. With the predictions and the remarks, either fits a screen of 1280 by 800.
_BRAIN, _CHART = (3.1, 3.0), (3.5, 3.0)


def overview(result: Evaluation) -> list[Part]:
    """Return the pictures under the verdict: what it is about and, if supported, the brain."""
    if not result.is_fitted:
        return []
    pictures: list[Part] = [(benefit_pictures(result) or [figures_of(result).main_picture()])[0]]
    if patterns := main_patterns(result):
        first = patterns.pictures()[0]
        size = _BRAIN if first.is_brain else (_CHART[0], min(first.size[1] + 0.3, _CHART[1]))
        pictures.append(task_picture(patterns, replace(first, size=size)))
    return pictures


def task_picture(patterns: Patterns, picture: Picture) -> Picture:
    """Name a picture's file after its task."""
    return replace(picture, name=f"{task_name(patterns)}_{picture.name}")


def task_name(patterns: Patterns) -> str:
    """Return the start of the names of a task's files, with any class."""
    setup = patterns.result.setup
    name = f"task-{task_labels(setup.spaces)[patterns.task]}"
    if not patterns.output:
        return name
    return f"{name}_class-{task_labels(setup.target.family.outputs)[patterns.output]}"


def figure_1_section(result: Evaluation) -> Section:
    """Say where Figure 1 is, and give its caption."""
    heading = "Figure 1 for a paper"
    if not result.is_fitted:
        return Section(heading)
    explanation = (
        f"'prognome run' puts the main pictures together as one figure, 180 mm wide. It is in the "
        f"folder {FIGURES}, in the files whose names end in {FIGURE_1}.pdf and {FIGURE_1}.svg. In "
        "Python, prognome.plotting.figure_1 draws it. This is its caption."
    )
    caption, draw = plotting.figure_1_caption(result), partial(plotting.figure_1, result)
    return Section(heading, explanation, [PaperFigure(FIGURE_1, caption, draw)])
