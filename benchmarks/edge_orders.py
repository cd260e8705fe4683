"""Measure how often the values of real and simulated vectors show their order of edges."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from comparisons import CONNECTOMES
from nilearn.connectome import ConnectivityMeasure

from prognome.data.shapes import count_nodes, likely_order
from prognome.seeds import stream

SIZES, DRAWS = (20, 60), 10


def cohorts() -> Iterator[tuple[str, np.ndarray]]:
    for file in sorted(CONNECTOMES.glob("*/connectomes_*.npz")):
        yield file.stem.removeprefix("connectomes_"), np.load(file)["edges"]
    series = stream(0, "series").normal(size=(120, 150, 40))
    series += 0.5 * stream(0, "global signal").normal(size=(120, 150, 1))
    for kind in ("correlation", "partial correlation", "tangent"):
        matrices = ConnectivityMeasure(kind=kind).fit_transform(list(series))
        yield f"simulated, {kind}", matrices[:, *np.triu_indices(40, k=1)]


def main() -> None:
    for name, edges in cohorts():
        n_nodes = count_nodes(edges.shape[1])
        places = np.zeros((n_nodes, n_nodes), int)
        places[np.triu_indices(n_nodes, k=1)] = np.arange(edges.shape[1])
        lower = places.T[np.tril_indices(n_nodes, k=-1)]
        for size in SIZES:
            found: Counter[str] = Counter()
            for draw in range(DRAWS):
                some = edges[stream(draw, name).permutation(len(edges))[:size]]
                for order, vectors in (("triu", some), ("tril", some[:, lower])):
                    found[{order: "right", None: "open"}.get(likely_order(vectors), "wrong")] += 1
            print(f"{name}, {len(some)} people: {dict(found)}")


if __name__ == "__main__":
    main()
