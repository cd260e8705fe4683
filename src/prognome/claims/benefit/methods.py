"""The paragraph of a methods section on a trial's two arms."""

from prognome.claims.benefit.arms import Arms
from prognome.claims.benefit.balance import N_ALLOCATIONS
from prognome.engine.problem import Problem
from prognome.errors import counted, joined
from prognome.results.records import UNLIKE_ARMS


def describe_arms(problem: Problem, arms: Arms) -> list[str]:
    """Return the paragraph of a methods section on the arms."""
    design, tested, (control, treatment) = problem.design, problem.tested, arms.names
    within = f" within each level of {problem.references.sites[0]}" if arms.sites.any() else ""
    sentences = [
        f"We compared {counted((arms.treated & tested).sum(), 'participant')} allocated to "
        f"{treatment} with {(~arms.treated & tested).sum():,} allocated to {control}"
        f"{'' if tested.all() else ', among those who had the outcome'}, and assumed that "
        "allocation was random.",
        f"Balance was tested against {N_ALLOCATIONS} permutations of the arms{within}"
        f"{f', respecting {design.group}' if design.group else ''}. The statistics were the sum "
        "and the largest of the features' squared standardised differences, the largest among any "
        "covariates, and the difference in the cross-validated prediction of the outcome, which "
        "received half of the error rate. No effect of treatment was claimed if the family-wise p "
        f"was at most {UNLIKE_ARMS}.",
        f"Individual benefit, the outcome under {treatment} minus that under {control}, was "
        "predicted by a doubly robust learner (Kennedy, 2020), with the observed proportion "
        f"allocated to {treatment}{within} as the propensity score.",
        "Within each training set, cross-validated predictions of the outcome were used to form "
        "doubly robust pseudo-outcomes, to which the main model was then fitted. The average "
        "treatment effect was estimated as the mean pseudo-outcome of the test participants, "
        "adjusted by regression for the arms' difference in predicted outcome (Tsiatis et al., "
        "2008), with a t interval that was widened to allow for skewness (Johnson, 1978).",
        "Prediction of benefit was evaluated by the benefit slope, from the regression of the test "
        "participants' pseudo-outcomes on their predicted benefit (Chernozhukov et al., 2018). "
        f"The variance behind its {'upper limit' if design.n_permutations else 'interval'}, and "
        "that of the gain from choosing treatment by the model, was doubled to allow for "
        "cross-fitting. For the gain, the variance among participants whose "
        "treatment the model would change was taken to be at least that of the whole sample.",
    ]
    if adjusted := problem.references.adjusted:
        sentences.append(
            f"Benefit was allowed to vary with {joined(adjusted)}, and the slope measured what the "
            f"{problem.words.features} added."
        )
    if design.n_permutations:
        unit = f"level of {design.group}" if design.group else "participant"
        sentences.append(
            f"The studentised slope was tested, one-sided, by a wild bootstrap with "
            f"{counted(design.n_permutations, 'sample')} (Davidson and Flachaire, 2008). In each "
            f"sample, the residual pseudo-outcomes were given a random sign per {unit}, and the "
            "model of benefit was refitted in every fold. The lower limit of the slope's 95% "
            "confidence interval inverted this test at zero, and moved linearly to that of a "
            "two-sided t interval at a slope of 1."
        )
    return [*sentences, "Accuracy and its test concerned prognosis, irrespective of the arm."]
