"""The sentences of a methods section on lesions."""

from prognome.errors import counted
from prognome.results.records import WITHOUT
from prognome.tables.lesions.analysis import Lesions
from prognome.tables.lesions.changes import FOR_INTERVALS, FOR_TESTS
from prognome.tables.lesions.size import ALL_SETS, FIRST_SETS


def describe_lesions(lesions: Lesions, n_outcomes: int) -> list[str]:
    """Return a paragraph on what was refitted and tested; it is empty if nothing was."""
    table, design, plan = lesions.table, lesions.problem.design, lesions.plan
    if table.empty:
        return []
    sentences = []
    if len(lesions.problem.dataset.spaces) > 1:
        sentences.append(
            "To assess the contribution of each task or table, the main model was refitted on the "
            "same folds with that part of the data alone, and without it."
        )
    if isinstance(design.lesions, str):
        sentences.append(
            f"For a virtual lesion analysis, nodes were grouped by {design.lesions}. "
            "The main model was refitted on the same folds with only the edges within each such "
            "network, and without all edges of that network's nodes. Nodes were removed before any "
            "transformation of the connectome."
        )
    tests_losses = table.loc[table["kind"] == WITHOUT, "p"].notna().any()
    if tests_losses or table["low"].notna().any():
        sentences.append(
            "The variance of each difference in R² was estimated by a paired jackknife over "
            f"{'groups' if design.group else 'participants'}, and multiplied by {FOR_INTERVALS} "
            f"for intervals and by {FOR_TESTS} for tests, because estimates that ignore the "
            "overlap of training sets are too small (Bengio and Grandvalet, 2004). The "
            "confidence intervals also included the variance in R² that one slope fitted to noise "
            "would cause in each of the two models."
        )
    if not plan.n_permutations:
        return sentences
    family = f"all parts and all {n_outcomes} outcomes" if n_outcomes > 1 else "all parts"
    sentences.append(
        f"Each part alone was tested with {counted(plan.n_permutations, 'permutation')}, with "
        f"control of the family-wise error rate over {family} (Westfall and Young, 1993)."
    )
    if tests_losses:
        sentences.append(
            "The loss of accuracy without each part was tested by a one-sided t test, with Holm's "
            "correction over the same family (Holm, 1979). All corrected p-values were doubled, to "
            "allow for the two kinds of test."
        )
    if plan.networks_alone:
        sentences.append(
            "To control for its size, each network alone was compared, in a single "
            f"{len(lesions.size.folds)}-fold cross-validation, with {FIRST_SETS} random sets of "
            f"the same number of nodes. This was raised to {ALL_SETS} sets if the network "
            "predicted the outcome and outperformed all of the first sets."
        )
    return sentences
