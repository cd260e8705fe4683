"""The sentences of a methods section on lesions."""

from prognome.inference.lesions.analysis import Lesions
from prognome.inference.lesions.changes import FOR_INTERVALS, FOR_TESTS
from prognome.inference.lesions.size import ALL_SETS, FIRST_SETS
from prognome.results.records import WITHOUT


def describe_lesions(lesions: Lesions, n_outcomes: int) -> list[str]:
    """Return a paragraph on what was refitted and tested; it is empty if nothing was."""
    table, design, plan = lesions.table, lesions.problem.design, lesions.plan
    if table.empty:
        return []
    sentences = []
    if len(lesions.problem.dataset.spaces) > 1:
        sentences.append(
            "The primary analysis was refitted, on the same folds, with only each task or table "
            "and without it."
        )
    if isinstance(design.lesions, str):
        sentences.append(
            f"Nodes were divided into networks by the node table's column '{design.lesions}'. The "
            "primary analysis was refitted, on the same folds, with only the edges within each "
            "network, and without every edge of its nodes. Nodes were removed before any "
            "transformation of the connectome."
        )
    tests_losses = table.loc[table["kind"] == WITHOUT, "p"].notna().any()
    if tests_losses or table["low"].notna().any():
        sentences.append(
            "The variance of each change in R² was a paired jackknife over "
            f"{'groups' if design.group else 'people'}, which we multiplied by {FOR_INTERVALS} "
            f"for intervals and by {FOR_TESTS} for tests, because estimates that ignore the "
            "overlap of training sets are too small (Bengio and Grandvalet, 2004). The "
            "confidence intervals also included the variance in R² that one slope fitted to noise "
            "would cause in each of the two models."
        )
    if not plan.n_permutations:
        return sentences
    family = f"all parts and all {n_outcomes} outcomes" if n_outcomes > 1 else "all parts"
    sentences.append(
        f"Each part alone was tested with {plan.n_permutations:,} permutations, corrected "
        f"over {family} (Westfall and Young, 1993)."
    )
    if tests_losses:
        sentences.append(
            "The loss without each part was tested by a one-sided t test, corrected over the same "
            "family (Holm, 1979). The corrected p-values were doubled to cover both kinds of test."
        )
    if plan.networks_alone:
        sentences.append(
            f"In one cross-validation of {len(lesions.size.folds)} folds, each network alone was "
            f"compared with {FIRST_SETS} random sets of as many nodes, and with {ALL_SETS} if it "
            "predicted the outcome and did better than all of those."
        )
    return sentences
