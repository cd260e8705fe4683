"""The report's figures. Each ``plot_`` function draws on the ``ax`` it is given, and returns it."""

from prognome.plotting.accuracy import (
    plot_decision_curve,
    plot_differences,
    plot_learning_curve,
    plot_lesions,
    plot_outcomes,
    plot_permutations,
    plot_repeats,
    plot_scores,
    plot_subgroups,
)
from prognome.plotting.benefit import plot_arms, plot_benefit
from prognome.plotting.brains import plot_connectome, plot_selection, plot_slices
from prognome.plotting.charts import (
    plot_edge_matrix,
    plot_hubs,
    plot_measures,
    plot_network_matrix,
    plot_strengths,
)
from prognome.plotting.chords import plot_chords
from prognome.plotting.composed import figure_1, figure_1_caption
from prognome.plotting.new_people import plot_correlation
from prognome.plotting.people import plot_flow, plot_missing_scores
from prognome.plotting.predictions import (
    plot_calibration,
    plot_chances,
    plot_new_people,
    plot_patient,
    plot_predictions,
    plot_roc,
    plot_survival,
)
from prognome.plotting.simulated import plot_plan, plot_simulation

__all__ = [
    "figure_1",
    "figure_1_caption",
    "plot_arms",
    "plot_benefit",
    "plot_calibration",
    "plot_chances",
    "plot_chords",
    "plot_connectome",
    "plot_correlation",
    "plot_decision_curve",
    "plot_differences",
    "plot_edge_matrix",
    "plot_flow",
    "plot_hubs",
    "plot_learning_curve",
    "plot_lesions",
    "plot_measures",
    "plot_missing_scores",
    "plot_network_matrix",
    "plot_new_people",
    "plot_outcomes",
    "plot_patient",
    "plot_permutations",
    "plot_plan",
    "plot_predictions",
    "plot_repeats",
    "plot_roc",
    "plot_scores",
    "plot_selection",
    "plot_simulation",
    "plot_slices",
    "plot_strengths",
    "plot_subgroups",
    "plot_survival",
]
