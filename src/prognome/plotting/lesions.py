"""The figure of which networks and tasks matter."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from prognome.errors import InputError
from prognome.plotting.choices import choose
from prognome.plotting.style import BLUE, GREY, RED, axes, label, legend, name_rows
from prognome.results.evaluation import Evaluation
from prognome.results.lesions import findings, part_names
from prognome.results.records import ONLY


def plot_lesions(result: Evaluation, kind: str = ONLY, *, ax: Axes | None = None) -> Axes:
    """Draw the difference in R² with ``"only"`` each part, or ``"without"`` it, and its 95% CI.

    A dot is filled if the part predicts alone, or if the loss without it is significant.
    """
    if (table := result.lesions).empty:
        raise InputError("This result has no lesions to draw. Set 'lesions' and run it again.")
    rows = table[table["kind"] == choose("kind of lesion", kind, table["kind"])]
    ax, names = axes(ax), part_names(table)
    places = pd.Series(pd.factorize(names)[0], table.index)[rows.index]
    faces = np.where(findings(table)[rows.index], BLUE, "white").tolist()
    ax.hlines(places, rows["low"], rows["high"], color=BLUE, alpha=0.6)
    ax.scatter(rows["change"], places, 28, faces, edgecolors=BLUE, zorder=3)
    ax.axvline(0, color=RED, linewidth=1, label="Whole model")
    if kind == ONLY:
        nothing = (rows["change"] - rows[result.setup.references.main_metric]).mean()
        ax.axvline(
            nothing, color=GREY, linestyle="--", linewidth=1, label=f"{result.main_title} = 0"
        )
    name_rows(ax, names.unique(), 30)
    legend(ax, 2)
    part = "only this part" if kind == ONLY else "without this part"
    return label(ax, x=f"Difference in R²\n({part}, minus whole)")
