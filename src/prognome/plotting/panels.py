"""The pictures that both the report and Figure 1 use, each with its caption."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from prognome.data.connectomes import anatomy
from prognome.data.spaces import EdgeSpace, Space, TableSpace, VoxelSpace
from prognome.data.spaces.base import tasks_of
from prognome.errors import joined
from prognome.plotting import chords, edges, predictions
from prognome.plotting.benefit import plot_benefit
from prognome.plotting.glass_brain import MOST_IN_BRAIN, plot_connectome
from prognome.plotting.measures import MOST_MEASURES, plot_measures
from prognome.plotting.voxels import plot_slices
from prognome.prediction.result import Prediction
from prognome.results import strongest
from prognome.results.evaluation import Evaluation
from prognome.results.feature_sets import significant_sets
from prognome.results.records import ALPHA, Importance

NETWORKS, HUBS, CHORDS = "networks", "hubs", "chords"
_MNI_BOX = ((-100, -135, -80), (100, 100, 115))


@dataclass(frozen=True)
class Panel:
    """One plot and its caption.

    Attributes
    ----------
    name : str
    caption : str
    plot : callable
        Takes ``ax``.
    size : pair of float
        The inches that it needs when it has a row to itself.
    is_brain : bool
    """

    name: str
    caption: str
    plot: Callable[..., Axes]
    size: tuple[float, float] = (3.3, 3.1)
    is_brain: bool = False


@dataclass(frozen=True)
class Patterns:
    """What the main model made of one task's features."""

    task: str
    space: Space
    importance: Importance

    @classmethod
    def of(cls, result: Evaluation) -> list["Patterns"]:
        """Return those of every task."""
        if not result.is_fitted or not result.importance:
            return []
        importance, tasks = next(iter(result.importance.values())), tasks_of(result.setup.spaces)
        return [cls(task, space, importance.of(columns)) for task, space, columns in tasks]

    @property
    def strongest(self) -> np.ndarray:
        """The features that are drawn and listed, strongest first."""
        rank = (
            strongest.ranked_edges
            if isinstance(self.space, EdgeSpace)
            else strongest.strongest_features
        )
        return rank(self.importance)

    @property
    def has_findings(self) -> bool:
        """Whether a feature, or a set of them, is significant after correction."""
        corrected = (p for name, p in self.importance.p_values.items() if "familywise" in name)
        return any((p <= ALPHA).any() for p in corrected)


def result_panel(result: Evaluation) -> Panel:
    """Show what the verdict is about: who benefits in a trial, and otherwise the predictions."""
    if not has_benefit(result):
        return predictions_panel(result)
    caption = (
        "People are grouped by their cross-validated predicted benefit. Dots show the observed "
        "difference between the arms in each group, with its 95% confidence interval."
    )
    return Panel("benefit", caption, partial(plot_benefit, result))


def has_benefit(result: Evaluation) -> bool:
    """Tell whether it is a trial in which benefits could be predicted."""
    return bool(result.trial and result.benefit_bands["predicted"].notna().all())


def predictions_panel(result: Evaluation | Prediction) -> Panel:
    """Show the predictions against the observed outcomes, which for two classes is a ROC curve."""
    if result.target.is_class and len(result.roc):
        return roc_panel(result)
    kind = "Cross-validated predictions" if isinstance(result, Evaluation) else "Predictions"
    text = f"{kind} of {result.target.phrase}{_with_covariates(result)}.{dots_meaning(result)}"
    if isinstance(result, Evaluation) and predictions.reported_fit(result).get("r", 0) < 0:
        text += " Cross-validation can make r negative when a model has found nothing."
    return Panel("predictions", text, partial(predictions.plot_predictions, result))


def dots_meaning(result: Evaluation | Prediction) -> str:
    """Return a sentence to append, on what the dots and the figures of a scatter plot are."""
    if result.target.is_class:
        return ""
    if (repeats := _repeats(result)) == 1:
        return " Each dot is a person."
    return (
        f" Each dot is a person in the most typical of {repeats} repeats; R² and r are means "
        "over all repeats."
    )


def roc_panel(result: Evaluation | Prediction) -> Panel:
    """Show the ROC curves of the model and its reference models."""
    target, repeats = result.target, _repeats(result)
    event = target.criteria[0].name if target.criteria else target.label
    kind = "Cross-validated ROC" if isinstance(result, Evaluation) else "ROC"
    mean = f" Curves are means over {repeats} repeats." if repeats > 1 else ""
    caption = (
        f"{kind} curve for {event}{_with_covariates(result)}.{mean} The dot marks the threshold "
        "that was used, and the diagonal is chance."
    )
    return Panel("roc", caption, partial(predictions.plot_roc, result), (3.2, 3.3))


def main_patterns(result: Evaluation) -> Patterns | None:
    """Choose the task that stands for a supported result: the first with findings, if any has."""
    if result.verdict.finding != "supported":
        return None
    drawn = [each for each in Patterns.of(result) if feature_panels(result, each)]
    return max(drawn, key=lambda each: each.has_findings, default=None)


def feature_panels(result: Evaluation, patterns: Patterns) -> list[Panel]:
    """Return the pictures of one task that its data allow. The first shows the most at a glance."""
    space, task, count = patterns.space, patterns.task, len(patterns.strongest)
    of_task = f" of {task}" if len(result.setup.spaces) > 1 else ""
    if not count:
        return []
    if isinstance(space, EdgeSpace):
        return list(_edge_panels(result, patterns, space, of_task))
    signs = sign_meaning(result, f"{space.unit}s")
    if isinstance(space, TableSpace):
        shown = min(count, MOST_MEASURES)
        which = f"{shown} strongest {space.unit}s" if shown > 1 else f"strongest {space.unit}"
        plot, size = partial(plot_measures, result, task=task), (6.0, 0.9 + 0.16 * shown)
        return [Panel("measures", f"The {which}{of_task}. {signs}", plot, size)]
    if isinstance(space, VoxelSpace) and fits_template(space.coordinates):
        caption = f"The strongest voxels{of_task}, in MNI slices through their peaks. {signs}"
        plot = partial(plot_slices, result, task=task)
        return [Panel("slices", caption, plot, (7.0, 2.1), is_brain=True)]
    return []


def sign_meaning(result: Evaluation, features: str) -> str:
    """Say what positive and negative features are."""
    predicted = "predicted probability" if result.target.is_class else "prediction"
    predicted = "predicted benefit" if result.trial else predicted
    return f"Positive {features} (orange) rise with the {predicted}, and negative ones (blue) fall."


def fits_template(coordinates: np.ndarray | None) -> bool:
    """Tell whether most places lie where a brain in MNI space does."""
    if coordinates is None:
        return False
    low, high = _MNI_BOX
    return bool(((coordinates >= low) & (coordinates <= high)).all(axis=1).mean() > 0.5)


def strongest_edges(patterns: Patterns, most: int) -> str:
    """Name the edges that are shown, if there is room for only so many."""
    count, kind = len(patterns.strongest), strongest.kind_of_edges(patterns.importance)
    if count == 1:
        return f"the one {kind} edge" if kind == "consensus" else "the strongest edge"
    if count > most and kind == "consensus":
        return f"the {most:,} strongest of the {count:,} consensus edges"
    return f"the {min(count, most):,} {kind} edges"


def networks_caption(patterns: Patterns, of_task: str = "") -> str:
    """Say how to read a network matrix."""
    which = strongest_edges(patterns, patterns.space.size)
    text = (
        f"Where {which}{of_task} lie, by pair of networks. The shade is the share of a pair's "
        "edges that are among them."
    )
    is_framed = bool(significant_sets(patterns.space, patterns.importance))
    return f"{text} Framed pairs are significant after correction." if is_framed else text


def _edge_panels(
    result: Evaluation, patterns: Patterns, space: EdgeSpace, of_task: str
) -> Iterator[Panel]:
    task, signs = patterns.task, sign_meaning(result, "edges")
    has_lobes, has_networks = anatomy.lobes(space) is not None, chords.has_networks(space)
    if fits_template(space.coordinates):
        caption = f"Glass brain of {strongest_edges(patterns, MOST_IN_BRAIN)}{of_task}. {signs}"
        plot = partial(plot_connectome, result, task=task)
        yield Panel("glass-brain", caption, plot, (7.0, 1.75), is_brain=True)
    if has_networks:
        plot = partial(edges.plot_network_matrix, result, edges.BOTH, task=task)
        side = 2.2 + 0.07 * space.n_networks
        yield Panel(NETWORKS, f"{networks_caption(patterns, of_task)} {signs}", plot, (side, side))
    which = strongest_edges(patterns, space.size)
    caption = f"Hubs: the nodes that have the most of {which}{of_task}. {signs}"
    yield Panel(HUBS, caption, partial(edges.plot_hubs, result, task=task), (6.5, 3.1))
    known = {
        "its halves are the hemispheres": anatomy.hemispheres(space) is not None,
        "its arcs are the lobes": has_lobes,
        "its colours are the networks": has_networks,
    }
    parts = joined([text for text, is_known in known.items() if is_known] or [""])
    caption = (
        f"Chord plot of {strongest_edges(patterns, chords.MOST_CHORDS)}{of_task}. Each ring holds "
        f"all nodes{f'; {parts}' if parts else ''}. Thicker lines are stronger edges."
    )
    if (count := len(patterns.strongest)) > chords.MOST_CHORDS:
        caption += f" The titles say how many of each sign are drawn, out of the top {count:,}."
    if not (has_lobes or has_networks) and space.n_nodes > chords.MOST_NAMED:
        caption += " Only hubs are named."
    plot = partial(chords.plot_chords, result, task=task)
    yield Panel(CHORDS, caption, plot, chords.chords_size(space))


def _repeats(result: Evaluation | Prediction) -> int:
    return result.setup.design.n_repeats if isinstance(result, Evaluation) else 1


def _with_covariates(result: Evaluation | Prediction) -> str:
    if not isinstance(result, Evaluation) or not (adjusted := result.setup.references.adjusted):
        return ""
    return f", from the {result.setup.words.features} together with {joined(adjusted, most=4)}"
