"""The figure of the regional measures that a model leans on."""

from matplotlib.axes import Axes

from prognome.data.spaces import TableSpace
from prognome.plotting.choices import features
from prognome.plotting.style import SIGN_COLOURS, axes, inches, label, legend, name_rows
from prognome.results.evaluation import Evaluation
from prognome.results.strongest import SIGNS, strongest_features

MOST_MEASURES = 12


def plot_measures(
    result: Evaluation, *, task: str | None = None, model: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the pattern of the strongest measures, 12 at most, as a bar for each."""
    space, importance = features(result, TableSpace, task, model)
    shown = strongest_features(importance)[:MOST_MEASURES]
    ax, patterns = axes(ax), importance.pattern[shown]
    for sign, direction in SIGNS.items():
        if len(places := (patterns * direction > 0).nonzero()[0]):
            ax.barh(places, patterns[places], color=SIGN_COLOURS[sign], label=sign.capitalize())
    ax.axvline(0, color="black", linewidth=0.6)
    name_rows(ax, (space.names[column] for column in shown), 44 if inches(ax)[0] > 4 else 28)
    if len(shown):
        legend(ax, 2)
    return label(ax, x="Pattern (in SDs)")
