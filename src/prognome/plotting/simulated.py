"""Figures of simulated studies: imputers by the share of scores hidden, and the power of a plan."""

from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator, PercentFormatter

from prognome.planning.plan import WANTED_POWER, PowerPlan
from prognome.plotting import style
from prognome.plotting.style import axes, choose, label, literal
from prognome.simulation.simulate import Simulation
from prognome.simulation.summary import TITLES, imputer_label

_IMPUTER_STYLES = {
    "full": ("black", ""),
    "complete": (style.RED, "s"),
    "mean": (style.ORANGE, "v"),
    "pca": (style.BLUE, "o"),
    "missforest": (style.GREEN, "^"),
}
PLAN_TITLES = {"power": "Power", "expected_r2": "Expected R²", "interval_width": "95% CI width"}
# Without any signal, the interval of a benefit slope is wider than this many times over.
_USELESS_WIDTH = 10
_COLOURS = (style.BLUE, style.RED, style.GREEN, style.ORANGE, style.PURPLE, style.SKY, "black")


def plot_simulation(
    result: Simulation,
    metric: str | None = None,
    *,
    target: str | None = None,
    mechanism: str | None = None,
    model: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a metric against the share hidden, with a line and a 95% band per imputer.

    Each choice that is left open is the first in ``result.by_rate``.
    """
    ax, points = axes(ax), result.by_rate
    choices = {"target": target, "mechanism": mechanism, "model": model, "metric": metric}
    for column, given in choices.items():
        points = points[points[column] == choose(column, given, points[column])]
    for imputer, series in points.groupby("imputer", sort=False):
        if series["value"].notna().any():
            colour, marker = _IMPUTER_STYLES.get(imputer, (style.PURPLE, "D"))
            line = ("--" if imputer == "full" else "-") + (
                marker or ("" if series[1:].size else "_")
            )
            rates, ends = series["rate"], (series["low"], series["high"])
            name = literal(imputer_label(imputer))
            ax.plot(rates, series["value"], line, color=colour, ms=4, label=name)
            if len(series) > 1:
                ax.fill_between(rates, *ends, color=colour, alpha=0.15, lw=0)
            else:
                ax.vlines(rates, *ends, color=colour, alpha=0.5)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.3g}%"))
    if ax.lines:
        style.legend(ax, 3)
    metric = points["metric"].iloc[0]
    return label(ax, x="Share of scores hidden", y=TITLES.get(metric, metric))


def plot_plan(result: PowerPlan, column: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw "power", "expected_r2" or "interval_width" against the people enrolled, by effect.

    Open marks rest on modelled scans. Bars on the power are one standard error of the simulation.
    """
    ax, column, table = axes(ax), choose("column", column, PLAN_TITLES), result.plan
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
    return label(ax, x="People enrolled", y=PLAN_TITLES[column])
