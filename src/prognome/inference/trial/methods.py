"""The paragraph of a methods section on a trial's two arms."""

from prognome.engine.problem import Problem
from prognome.errors import joined
from prognome.inference.trial.arms import Arms


def describe_arms(problem: Problem, arms: Arms) -> list[str]:
    """Return the paragraph of a methods section on the arms."""
    design, tested, (control, treatment) = problem.design, problem.tested, arms.names
    within = f" within each level of {problem.comparators.sites[0]}" if arms.sites.any() else ""
    sentences = [
        f"We compared {(arms.treated & tested).sum():,} people allocated to {treatment} with "
        f"{(~arms.treated & tested).sum():,} allocated to {control}, among those who had the "
        "outcome, and assumed that allocation was random.",
        "Benefit, the outcome under the treatment less that under the control, was predicted by a "
        f"doubly robust learner (Kennedy, 2020), with the observed allocation share{within} as the "
        "propensity.",
        "In each training fold the primary model predicted the outcome of left-out training "
        "people, and then learned the resulting doubly robust scores. The average effect is the "
        "mean of the held-out scores. Its confidence interval was a t interval, widened on the "
        "side of the longer tail to allow for skewness (Johnson, 1978).",
        "The benefit slope is that of the held-out scores on the predicted benefit (Chernozhukov "
        "et al., 2018). Its variance, and that of the gain from treating by the model, was doubled "
        "to allow for cross-fitting. For the gain, the scores of the people whom the model would "
        "give the other arm were taken to be at least as noisy as those of the whole trial.",
    ]
    if adjusted := problem.comparators.adjusted:
        sentences.append(
            f"Benefit was allowed to differ with {joined(adjusted)}, and the slope concerns what "
            f"the {problem.words.features} added to that."
        )
    if design.n_permutations:
        unit = f"level of {design.group}" if design.group else "person"
        sentences.append(
            f"The studentised slope was tested, one-sided, with {design.n_permutations:,} draws of "
            f"a wild bootstrap (Davidson and Flachaire, 2008). Each gave the residual scores a "
            f"random sign per {unit}, and refitted the model of benefit in every fold."
        )
    return [*sentences, "Accuracy and its permutation test concern prognosis, and ignore the arm."]
