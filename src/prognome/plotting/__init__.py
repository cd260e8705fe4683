"""The report's figures. Each ``plot_`` function draws on the ``ax`` it is given, and returns it."""

from prognome.plotting.accuracy import (
    plot_differences,
    plot_learning_curve,
    plot_outcomes,
    plot_permutations,
    plot_scores,
    plot_subgroups,
)
from prognome.plotting.benefit import plot_arms, plot_benefit
from prognome.plotting.chords import plot_chords
from prognome.plotting.composed import figure_1, figure_1_caption
from prognome.plotting.decisions import plot_chances, plot_decision_curve
from prognome.plotting.edges import plot_edge_matrix, plot_hubs, plot_network_matrix
from prognome.plotting.flow import plot_flow
from prognome.plotting.glass_brain import plot_connectome
from prognome.plotting.lesions import plot_lesions
from prognome.plotting.measures import plot_measures
from prognome.plotting.missing import plot_missing_scores, plot_simulation
from prognome.plotting.networks import plot_repeats, plot_strengths
from prognome.plotting.new_people import plot_correlation, plot_new_people, plot_patient
from prognome.plotting.power import plot_plan
from prognome.plotting.predictions import plot_calibration, plot_predictions, plot_roc
from prognome.plotting.voxels import plot_selection, plot_slices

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
]
