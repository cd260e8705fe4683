"""The figure of a plan."""

from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, PercentFormatter

from prognome.planning.plan import WANTED_POWER, PowerPlan
from prognome.plotting import style
from prognome.plotting.choices import choose
from prognome.plotting.style import axes, label

TITLES = {
    "power": "Power",
    "expected_r2": "Expected R²",
    "interval_width": "95% CI width",
}
# Without any signal, the interval of a benefit slope is wider than this many times over.
_USELESS_WIDTH = 10
_COLOURS = (style.BLUE, style.RED, style.GREEN, style.ORANGE, style.PURPLE, style.SKY, "black")


def plot_plan(result: PowerPlan, column: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw "power", "expected_r2" or "interval_width" against the people enrolled, by effect.

    Open marks rest on modelled scans. Bars on the power are one standard error of the simulation.
    """
    ax, column, table = axes(ax), choose("column", column, list(TITLES)), result.plan
    colours = cycle(_COLOURS)
    for (r2, rows), marker in zip(table.groupby("r2"), "osD^vP<>", strict=False):
        colour = next(colours) if r2 else style.GREY
        ax.plot(rows["n"], rows[column], f"-{marker}", color=colour, ms=5, label=f"{r2:g}")
        modelled = rows[rows["scans"] == "modelled"]
        ax.plot(modelled["n"], modelled[column], marker, color=colour, ms=5, mfc="white", zorder=3)
        if column == "power":
            ax.errorbar(rows["n"], rows[column], rows["power_error"], fmt="none", color=colour)
    if column == "power":
        ax.axhline(WANTED_POWER, color=style.GREY, linestyle=":", linewidth=1)
        ax.set_ylim(0, 1.03)
        ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    elif table[column].max() > _USELESS_WIDTH:
        ax.set_yscale("log")
    else:
        ax.axhline(0, color=style.PALE, linewidth=1, zorder=0)
    ax.set_xscale("log")
    ax.set_xticks(result.scenarios.n, list(map(str, result.scenarios.n)))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.legend(
        title="Effect size",
        title_fontsize=8,
        fontsize=8,
        frameon=False,
        loc="upper left",
        bbox_to_anchor=(1, 1),
    )
    return label(ax, x="People enrolled", y=TITLES[column])
