"""Read one task's connectomes from files of matrices or of time series."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prognome.data.connectomes.matrices import Matrices
from prognome.data.connectomes.triangles import FileLayout, Source, Triangle, to_triangle
from prognome.data.shapes import upper
from prognome.errors import joined, listed
from prognome.readers.connectomes.dropping import kept_regions
from prognome.readers.connectomes.series import BLANK, FLAGGED, correlate
from prognome.readers.scans import Preprocessing, Scans

_SHORT_SERIES = 0.5  # of the median length


class Connectomes(Matrices, Scans):
    """Correlates any time series, and leaves out the regions that ``drop`` names."""

    def __init__(
        self,
        source: Source,
        layout: FileLayout,
        name: str,
        preprocessing: Preprocessing | None = None,
    ) -> None:
        super().__init__(source, layout, name)
        self._preprocessing = preprocessing
        self._lengths: list[tuple[int, str]] = []

    def finish(self) -> None:
        """Name the people with short series too."""
        usual = np.median([length for length, _ in self._lengths] or [0])
        short = [f"{who} ({n})" for n, who in sorted(self._lengths) if n < _SHORT_SERIES * usual]
        if short:
            self._events.add(
                f"Most series have about {usual:.0f} usable time points. These have under half as "
                f"many, so their edges are noisier: {listed(short, 5)}."
            )
        super().finish()

    def _methods(self, runs: Sequence[Triangle], people: Sequence[str]) -> list[str]:
        layout = self._layout
        sentences = [*layout.methods]
        if layout.drop:
            names = (f"region {each}" if isinstance(each, int) else each for each in layout.drop)
            sentences.append(f"We removed {joined(names, most=20)} from the connectomes.")
        if self._preprocessing:
            sentences += self._preprocessing(people[0])
        if layout.is_series:
            sentences += [event for event in (BLANK, FLAGGED) if event in self._events]
            sentences.append(
                "Connectomes were computed as the Pearson correlations between the time series of "
                "each pair of nodes."
            )
        return [*sentences, *super()._methods(runs, people)]

    def _triangles(self, person: str) -> list[Triangle]:
        layout = self._layout
        if not layout.is_series:
            return super()._triangles(person)
        runs = [correlate(run, layout, self._events) for run in self._source[person]()]
        self._lengths += [(run.n_time_points, person) for run in runs if run.n_time_points]
        return [to_triangle(run, layout) for run in runs]

    def _kept(self, run: Triangle) -> Triangle:
        if self._layout.is_series or not self._layout.drop:
            return run
        stays, labels = kept_regions(run.n_nodes, run.labels, self._layout, run.source)
        edges = upper(run.matrix()[np.ix_(stays, stays)])
        return replace(run, edges=edges, n_nodes=int(stays.sum()), labels=labels)
