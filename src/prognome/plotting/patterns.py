"""The pictures of one task's features that both the report and Figure 1 use, with captions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from prognome.data.connectomes import anatomy
from prognome.data.spaces import EdgeSpace, Space, TableSpace, VoxelSpace
from prognome.data.spaces.base import tasks_of
from prognome.errors import joined
from prognome.plotting import brains, charts, chords
from prognome.plotting.picture import Picture
from prognome.plotting.predictions import figures_of
from prognome.results import strongest
from prognome.results.classes import explained
from prognome.results.evaluation import Evaluation
from prognome.results.feature_tables import significant_sets
from prognome.results.records import ALPHA, Importance

NETWORKS, HUBS, CHORDS = "networks", "hubs", "chords"


@dataclass(frozen=True)
class Patterns:
    """What the main model made of one task's features, for one class if there are several."""

    result: Evaluation
    task: str
    space: Space
    importance: Importance
    key: str
    output: str

    @classmethod
    def of(cls, result: Evaluation) -> list["Patterns"]:
        """Return those of every task. The class with the best AUC comes first."""
        if not result.is_fitted or not result.importance:
            return []
        return [
            cls(result, task, space, result.importance[key].of(columns), key, output)
            for key, output in explained(result)
            for task, space, columns in tasks_of(result.setup.spaces)
        ]

    @property
    def is_leading(self) -> bool:
        """Whether they are of the only output, or of the class with the best AUC."""
        return self.key == explained(self.result)[0].key

    @property
    def strongest(self) -> np.ndarray:
        """The features that are drawn and listed, strongest first."""
        if isinstance(self.space, EdgeSpace):
            return strongest.ranked_edges(self.importance)
        return strongest.strongest_features(self.importance)

    @property
    def has_findings(self) -> bool:
        """Whether a feature, or a set of them, is significant after correction."""
        corrected = (p for name, p in self.importance.p_values.items() if "familywise" in name)
        return any((p <= ALPHA).any() for p in corrected)

    def plots(self, plot: Callable[..., Axes], *choices: str) -> list[Callable[..., Axes]]:
        """Return a picture's plots: one, of this task."""
        return [partial(plot, self.result, *choices, task=self.task, model=self.key)]

    def pictures(self) -> list[Picture]:
        """Return those that its data allow. The first shows the most at a glance."""
        space, count = self.space, len(self.strongest)
        of_task = f" of {self.task}" if len(self.result.setup.spaces) > 1 else ""
        predicted = self.result.claim.prediction or figures_of(self.result).in_brief
        if self.output:
            best = " (the class with the best AUC)" if self.is_leading else ""
            of_task, predicted = f"{of_task} for '{self.output}'{best}", "probability of that class"
        signs = (
            f"Positive {space.unit}s (orange) rise with the {predicted}, and negative ones (blue) "
            "fall."
        )
        if not count:
            return []
        if isinstance(space, EdgeSpace):
            return list(self._of_edges(space, of_task, signs))
        if isinstance(space, TableSpace):
            shown = min(count, charts.MOST_MEASURES)
            which = f"{shown} strongest {space.unit}s" if shown > 1 else f"strongest {space.unit}"
            plots, size = self.plots(charts.plot_measures), (6.0, 0.9 + 0.16 * shown)
            return [Picture("measures", f"The {which}{of_task}. {signs}", plots, size)]
        if isinstance(space, VoxelSpace) and brains.fits_template(space.coordinates):
            caption = f"The strongest voxels{of_task}, in MNI slices through their peaks. {signs}"
            plots = self.plots(brains.plot_slices)
            return [Picture("slices", caption, plots, (7.0, 2.1), is_brain=True)]
        return []

    def name_edges(self, most: int) -> str:
        """Name the edges that are shown, if there is room for only so many."""
        count, kind = len(self.strongest), strongest.kind_of_edges(self.importance)
        if count == 1:
            return f"the one {kind} edge" if kind == "consensus" else "the strongest edge"
        if count > most and kind == "consensus":
            return f"the {most:,} strongest of the {count:,} consensus edges"
        return f"the {min(count, most):,} {kind} edges"

    def networks_caption(self, of_task: str = "") -> str:
        """Say how to read a network matrix."""
        text = (
            f"Where {self.name_edges(self.space.size)}{of_task} lie, by pair of networks. The "
            "shade is the share of a pair's edges that are among them."
        )
        is_framed = bool(significant_sets(self.space, self.importance))
        return f"{text} Framed pairs are significant after correction." if is_framed else text

    def _of_edges(self, space: EdgeSpace, of_task: str, signs: str) -> Iterator[Picture]:
        has_lobes, has_networks = anatomy.lobes(space) is not None, chords.has_networks(space)
        if brains.fits_template(space.coordinates):
            caption = f"Glass brain of {self.name_edges(brains.MOST_IN_BRAIN)}{of_task}. {signs}"
            plots = self.plots(brains.plot_connectome)
            yield Picture("glass-brain", caption, plots, (7.0, 1.75), is_brain=True)
        if has_networks:
            plots = self.plots(charts.plot_network_matrix, charts.BOTH)
            caption, side = self.networks_caption(of_task), 2.2 + 0.07 * space.n_networks
            yield Picture(NETWORKS, f"{caption} {signs}", plots, (side, side))
        caption = f"Hubs: the nodes that have the most of {self.name_edges(space.size)}{of_task}."
        yield Picture(HUBS, f"{caption} {signs}", self.plots(charts.plot_hubs), (6.5, 3.1))
        known = {
            "its halves are the hemispheres": anatomy.hemispheres(space) is not None,
            "its arcs are the lobes": has_lobes,
            "its colours are the networks": has_networks,
        }
        parts = joined([text for text, is_known in known.items() if is_known] or [""])
        caption = (
            f"Chord plot of {self.name_edges(chords.MOST_CHORDS)}{of_task}. Each ring holds all "
            f"nodes{f'; {parts}' if parts else ''}. Thicker lines are stronger edges."
        )
        if (count := len(self.strongest)) > chords.MOST_CHORDS:
            caption += f" The titles say how many of each sign are drawn, out of the top {count:,}."
        if not (has_lobes or has_networks) and space.n_nodes > chords.MOST_NAMED:
            caption += " Only hubs are named."
        yield Picture(CHORDS, caption, self.plots(chords.plot_chords), chords.chords_size(space))


def main_patterns(result: Evaluation) -> Patterns | None:
    """Choose the task that stands for a supported result: the first with findings, if any has."""
    if result.verdict.finding != "supported":
        return None
    drawn = [each for each in Patterns.of(result) if each.is_leading and each.pictures()]
    return max(drawn, key=lambda each: each.has_findings, default=None)
