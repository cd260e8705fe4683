"""Analyse real trials with two arms, and compare the learner of benefit with EconML's."""

import argparse
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import trial_cases
from real_cohorts import TABLES
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import RidgeCV

from prognome import Dataset, Design, Runner, StackedRidge
from prognome.claims.benefit.arms import Arms, check_balance
from prognome.claims.benefit.claim import Benefit
from prognome.claims.benefit.learner import BENEFIT, learn_arms
from prognome.engine.fit import Detail
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem, problem_of_predictors
from prognome.results.records import UNLIKE_ARMS
from prognome.seeds import stream
from prognome.targets.catalogue import target_of_column

AT_BASELINE = (
    "age wtkg hemo homo drugs karnof oprior z30 preanti race gender str2 symptom cd40 cd80"
)
BEFORE_ERCP = "age risk gender sod pep recpanc psphinc type"
# The file, the outcome, and the design.
TRIALS = {
    "Anorexia: both therapies against none": (
        "anorexia",
        "Postwt",
        Design(arm="Treat", control="Cont", treatment=["CBT", "FT"], predictors=["Prewt"]),
    ),
    "ACTG175: three arms against ZDV": (
        "actg175",
        "cd420",
        Design(arm="arms", control=0, treatment=[1, 2, 3], predictors=AT_BASELINE.split()),
    ),
    "Indomethacin against placebo": (
        "indomethacin",
        "outcome",
        Design(arm="rx", control="0_placebo", site="site", predictors=BEFORE_ERCP.split()),
    ),
}
N_FRESH = 200


def real_trials() -> None:
    """Print the rows of ``effects.tsv`` that a run with the default settings gives."""
    for name, (file, outcome, design) in TRIALS.items():
        table = pd.read_csv(TABLES / "trials" / f"{file}.csv", index_col=0)
        people = Dataset(np.empty((len(table), 0)), table)
        target = target_of_column(outcome, people, ())
        problem = problem_of_predictors({"ridge": StackedRidge()}, people, target, None, design)
        trial = Benefit(problem)
        Runner(1).run(trial.stages, problem)
        print(f"\n{name}: {problem.tested.sum()} people, {problem.target.label}")
        print(trial.effects().round(3).to_string(index=False), flush=True)


def slope_interval(case: trial_cases.Case, number: int) -> list[float]:
    """Return whether it agrees with p, the power, whether it covers, its width and its error."""
    people = case.draw(stream(number, "slopes"), signal=True)
    trial = trial_cases.analysed(people, replace(case.design, seed=number))
    found = trial.effects().set_index("quantity").loc["benefit_slope"]
    known = replace(trial.benefits, observed=people.table["benefit"].to_numpy()[None])
    truth = known.slope(("model", known.problem.references.covariate_model)).value
    rejects, covers = found.p <= 0.05, found.low <= truth <= found.high
    return [
        rejects == (found.low > 0),
        rejects,
        covers,
        found.high - found.low,
        found.value - truth,
    ]


def slopes(numbers: range) -> None:
    """The spread is that of the middle 95% of errors, each over its interval's width; ideally 1."""
    print("| Trial | Signal | Agrees with p | Power | Coverage | Median width | Spread |")
    for name, case in list(trial_cases.CASES.items())[1:5:3]:
        for signal in case.signal * np.array([0.6, 1]):
            rows = [slope_interval(replace(case, signal=signal), number) for number in numbers]
            *shares, width, error = pd.DataFrame(rows).dropna().to_numpy(float).T
            figures = " | ".join(f"{each.mean():.0%}" for each in shares)
            spread = np.ptp(np.quantile(error / width, [0.025, 0.975]))
            print(f"| {name} | {signal:g} | {figures} | {np.median(width):.2f} | {spread:.2f} |")


def balance(numbers: range) -> None:
    """Count false alarms, and check the average effect. Benefit differs in every other trial."""
    print("| Trial | Arms said to differ | Average effect covered | Width | 3.92 SD |")
    for name, case in trial_cases.CASES.items():
        rows = []
        for number in numbers:
            people = case.draw(stream(number, "balance"), signal=bool(number % 2))
            held = trial_cases.analysed(
                people, replace(case.design, permutations=0, seed=number)
            ).held_out
            effect, truth = held.average_effect(), people.table["benefit"].mean()
            alarm = check_balance(held.problem, held.arms, held.prognosis).p <= UNLIKE_ARMS
            covers = effect.low <= truth <= effect.high
            rows.append([alarm, covers, effect.high - effect.low, effect.value - truth])
        (alarms, covered, width, _), sd = np.mean(rows, axis=0), np.std(rows, axis=0)[-1]
        print(f"| {name} | {alarms:.1%} | {covered:.1%} | {width:.2f} | {3.92 * sd:.2f} |")


def ridge() -> RidgeCV:
    return RidgeCV(np.logspace(-1, 5, 13))


def peers() -> dict:
    """EconML's learners, each told that allocation was random, and each with a tuned ridge."""
    from econml.dml import CausalForestDML, NonParamDML
    from econml.dr import DRLearner
    from econml.metalearners import TLearner

    shared = {"model_y": ridge(), "model_t": DummyClassifier(), "discrete_treatment": True}
    folds = {"cv": 5, "random_state": 0}
    return {
        "DR": DRLearner(
            model_propensity=DummyClassifier(),
            model_regression=ridge(),
            model_final=ridge(),
            **folds,
        ),
        "R": NonParamDML(model_final=ridge(), **shared, **folds),
        "T": TLearner(models=ridge()),
        "Forest": CausalForestDML(n_jobs=1, **shared, **folds),
    }


def errors(case: trial_cases.Case, number: int, *, signal: bool) -> dict[str, float]:
    """Train on one trial, and return the squared errors of the benefit in fresh people."""
    people = replace(case, n=case.n + N_FRESH).draw(stream(number, "peers"), signal=signal)
    everyone, table = np.arange(case.n + N_FRESH), people.table
    seen, fresh = np.split(everyone, [case.n])
    target = target_of_column("y", people, ())
    problem = Problem.of({"ridge": StackedRidge()}, people, target, None, case.design)
    result = learn_arms(
        Arms.of(problem),
        problem,
        Fold(0, fresh, everyone, fresh, 0),
        problem.battery[None],
        Detail.NONE,
        {},
    )
    found = {"prognome": result.predicted[BENEFIT, 0], "Constant": result.predicted[BENEFIT, 1]}
    for name, learner in peers().items():
        learner.fit(table.y.to_numpy()[seen], table.arm.to_numpy()[seen], X=people.X[seen])
        found[name] = learner.effect(people.X[fresh])
    truth = table.benefit.to_numpy()[fresh]
    return {name: np.mean((each - truth) ** 2) for name, each in found.items()}


def rejections(case: trial_cases.Case, number: int) -> dict[str, bool]:
    """Test one trial with signal: as prognome does, and with EconML's test on a held-out half."""
    from econml.validate import DRTester

    people = case.draw(stream(number, "peers"), signal=True)
    trial = trial_cases.analysed(people, replace(case.design, seed=number))
    columns = people.X, people.table.arm.to_numpy(), people.table.y.to_numpy()
    (X, arm, y), held = ([each[start::2] for each in columns] for start in (0, 1))
    learner = peers()["DR"].fit(y, arm, X=X)
    tester = DRTester(model_regression=ridge(), model_propensity=DummyClassifier(), cate=learner)
    found = tester.fit_nuisance(*held, X, arm, y).evaluate_blp(held[0], X)
    return {
        "prognome": trial.significance().p["benefit_slope"].item() <= 0.05,
        "EconML": found.params[0] > 0 and found.pvals[0] <= 0.1,  # one-sided, like ours
    }


def against_econml(n_sets: int, first: int) -> None:
    numbers, rows, power = range(first, first + n_sets), {}, {}
    for name, case in list(trial_cases.CASES.items())[:4]:
        for signal in (True, False):
            squares = pd.DataFrame([errors(case, number, signal=signal) for number in numbers])
            rows[name, "differs" if signal else "constant"] = np.sqrt(squares.mean())
        power[name] = pd.DataFrame([rejections(case, number) for number in numbers]).mean()
    print(
        "\nRoot mean squared error of the benefit",
        pd.DataFrame(rows).T.round(2).to_string(),
        sep="\n",
    )
    print("\nPower", pd.DataFrame(power).T.to_string(), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "part", choices=["real", "slopes", "balance", "econml"], help="econml needs that package"
    )
    parser.add_argument("--sets", type=int, default=20, help="data sets per case")
    parser.add_argument("--first", type=int, default=10_000, help="number of the first data set")
    options = parser.parse_args()
    if options.part == "real":
        real_trials()
    elif options.part != "econml":
        part = slopes if options.part == "slopes" else balance
        part(range(options.first, options.first + options.sets))
    else:
        with warnings.catch_warnings(action="ignore"):
            against_econml(options.sets, options.first)
