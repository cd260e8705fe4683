"""The settings of an evaluation, apart from its data, target and models."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from prognome.data.faults import Faults
from prognome.errors import InputError
from prognome.parameters import is_count, is_positive, require, require_between, require_switches

if TYPE_CHECKING:  # a study file's design is checked before any model is imported
    from prognome.models.base import Model

MOST_DEFAULT_REPEATS = 10
MOST_REPEATS, MOST_PERMUTATIONS, MOST_OUTCOMES = 1_000, 100_000, 500
# People times repeats, if several scores must be imputed or combined in each permutation.
WITH_A_BATTERY = 300
LEAVE_ONE_OUT = "leave-one-out"

Level = str | int | float | bool

# The settings that a dataset can supply, and what each is if nobody gives it.
_WITHOUT: dict[str, Any] = {
    **dict.fromkeys(["site", "group", "permute_within", "arm", "control", "treatment"]),
    **dict.fromkeys(["confounds", "predictors", "subgroups"], ()),
    "harmonise": False,
    "lesion_size": True,
}
ROLES = (*_WITHOUT, "categories", "quantities", "accept_extremes")


def require_few_outcomes(count: int) -> None:
    """Refuse more outcomes than a study can have."""
    if count > MOST_OUTCOMES:
        raise InputError(f"There are {count:,} outcomes; the limit is {MOST_OUTCOMES}.")


class _FromDataset:
    """The default of a role. It differs from None and from [], which ask to run without one."""

    def __repr__(self) -> str:
        return "<from the dataset>"


_UNSTATED: Any = _FromDataset()


@dataclass(frozen=True, kw_only=True)
class Design:
    """How to cross-validate and test.

    A role that is not given here, such as ``site`` or ``confounds``, is taken from the dataset's
    ``roles``, if it has any. ``site=None`` or ``confounds=[]`` runs without it.

    Parameters
    ----------
    folds : int or str, default=10
        A number of folds; "leave-one-out", which leaves out a whole group if there are groups; or
        "leave-one-COLUMN-out", such as "leave-one-site-out".
    repeats : int, optional
        Repeats of k-fold: by default from 1 to 10, the more the fewer the people and the quicker
        the first model. The leave-one-out schemes run once.
    permutations : int, optional
        By default the main model is tested with 999, or 199 for the slower models. Given a
        number, every model and imputer is tested with that many; 0 runs no test.
    permute : {"primary", "all"}, optional
        Overrides which analyses are tested.
    permute_within : str, optional
        A column, such as site, whose levels permutations never cross. Nor do they cross the levels
        of a categorical confound, or of the column that ``folds`` leaves out.
    group : str, optional
        A column, such as family, whose members are never split between training and test.
        "id without session" joins ids such as sub-01_ses-1 and sub-01_ses-2, and "id" says that
        every row is a different, unrelated person.
    confounds : sequence of str
        Columns whose effect is removed inside each training fold. People who lack one are left out.
    site : str, optional
        The column of sites or scanners: a confound and a subgroup. Permutations stay within it.
    harmonise : bool, default=False
        Whether ComBat, fitted inside each training fold, gives every feature the same mean and
        spread at each ``site``.
    lesion_size : bool, default=True
        Whether the total size of a lesion is a covariate, where maps or a table hold lesions.
    predictors : sequence of str
        Clinical columns that form a reference model, which the images must add to. Missing values
        are filled inside each training fold. If the dataset has no features, these columns are what
        the models learn from.
    arm : str, optional
        The column of arms in a randomised trial. The study then asks who benefits from which.
    control, treatment : level or list of levels, optional
        The arm to compare with, and the other one. A list pools several arms. ``treatment`` may
        be left out if only one arm remains.
    categories, quantities : sequence of str
        Columns whose numbers are codes, and columns whose numbers are amounts. A confound of whole
        numbers that is in neither list is allowed to be either. An outcome of three to nine whole
        values must be in one of them, unless it is a change or has a ``range`` or ``better``.
    accept_extremes : sequence of str or float
        Columns, tasks or single values that are real, although they lie far from all the others.
    subgroups : sequence of str
        Columns, such as sex, within whose levels accuracy is also given. A quantity is cut into
        thirds. They change no fit, but the verdict allows for any that rivals the model.
    missing_scans : {"fill", "exclude"}, default="fill"
        What to do with a person who lacks some of several tasks.
    intervals, learning_curve : bool, default=True
        Each costs further cross-validations on parts of the cohort.
    consensus : float, default=0.5
        The share of all folds that must select an edge for it to be in the consensus network, which
        is drawn and exported. It changes no fit.
    lesions : str or bool, optional
        A column of the node table, such as "network": the main model is refitted with only
        each network, and without it. Several tasks or tables get the same unless this is False.
    seed : int, default=0
    """

    folds: int | str = 10
    repeats: int | None = None
    permutations: int | None = None
    permute: Literal["primary", "all"] | None = None
    permute_within: str | None = _UNSTATED
    group: str | None = _UNSTATED
    confounds: Sequence[str] = _UNSTATED
    site: str | None = _UNSTATED
    harmonise: bool = _UNSTATED
    lesion_size: bool = _UNSTATED
    predictors: Sequence[str] = _UNSTATED
    arm: str | None = _UNSTATED
    control: Level | Sequence[Level] | None = _UNSTATED
    treatment: Level | Sequence[Level] | None = _UNSTATED
    categories: Sequence[str] = ()
    quantities: Sequence[str] = ()
    accept_extremes: Sequence[str | float] = ()
    subgroups: Sequence[str] = _UNSTATED
    missing_scans: Literal["fill", "exclude"] = "fill"
    intervals: bool = True
    learning_curve: bool = True
    consensus: float = 0.5
    lesions: str | bool | None = None
    seed: int = 0
    # A field, so that ``dataclasses.replace`` does not turn the unstated roles into stated ones.
    _unstated: tuple[str, ...] = field(default=(), repr=False, compare=False)

    def __post_init__(self) -> None:
        unstated = {key: no for key, no in _WITHOUT.items() if getattr(self, key) is _UNSTATED}
        vars(self).update(unstated)
        still = [key for key in self._unstated if getattr(self, key) is _WITHOUT[key]]
        vars(self).update(_unstated=(*still, *unstated))
        is_scheme = is_count(self.folds, 2) or re.fullmatch("leave-one(-.+)?-out", str(self.folds))
        is_share = is_positive(self.consensus, most=1)
        with Faults() as faults:
            for key, holds, expected in (
                ("folds", bool(is_scheme), '2 or more, "leave-one-out" or "leave-one-site-out"'),
                ("permute", self.permute in (None, "primary", "all"), '"primary" or "all"'),
                ("missing_scans", self.missing_scans in ("fill", "exclude"), '"fill" or "exclude"'),
                ("consensus", is_share, "a share of the folds, above 0 and at most 1"),
                ("seed", is_count(self.seed, 0), "a whole number, 0 or more"),
            ):
                faults.check(require, self, key, holds, expected)
            if self.repeats is not None:
                faults.check(require_between, self, "repeats", 1, MOST_REPEATS)
            if self.permutations is not None:
                faults.check(require_between, self, "permutations", 0, MOST_PERMUTATIONS)
            require_switches(self, "intervals", "learning_curve", "harmonise", "lesion_size")
        if self.harmonise and not self.site:
            raise InputError(
                "'harmonise' needs to know who was scanned where. Name the column of sites or "
                "scanners in 'site', which in a study file goes under [participants]."
            )
        is_column = isinstance(self.lesions, str | bool | None)
        require(self, "lesions", is_column, "one column of the node table, true or false")
        lists = ("confounds", "predictors", "categories", "quantities", "accept_extremes")
        for key in (*lists, "subgroups"):
            if isinstance(names := getattr(self, key), str):
                raise InputError(f"'{key}' must be a list, such as [{names!r}].")
            if names is None:
                raise InputError(f"'{key}' must be a list. For none, write {key}=[].")
        if (self.arm, self.control, self.treatment) != (None,) * 3 and (
            not self.arm or self.control in (None, [], ())
        ):
            raise InputError(
                "A trial needs both 'arm', the column of arms, and 'control', the arm to compare "
                'with, as in arm = "treatment" and control = "placebo".'
            )
        if both := {*self.categories, self.site} & set(self.quantities):
            raise InputError(f"'{both.pop()}' cannot be both a category and a quantity.")

    def states(self, role: str) -> bool:
        """Tell whether a role was given, even as None or as an empty list."""
        return role not in self._unstated

    def for_model(self, model: "Model", n_people: int, *, has_battery: bool = False) -> "Design":
        """Fill in the defaults that depend on the main model and on the size of the study."""
        # The luck of the folds averages out over people as it does over repeats.
        affordable = min(model.repeated_people, WITH_A_BATTERY if has_battery else math.inf)
        repeats = min(max(round(affordable / n_people), 1), MOST_DEFAULT_REPEATS)
        count = model.default_permutations if self.permutations is None else self.permutations
        permute: Any = "all" if self.permutes_all else "primary"
        return replace(self, repeats=self.repeats or repeats, permutations=count, permute=permute)

    @property
    def all_confounds(self) -> list[str]:
        """The site, if one is named, and the other confounds."""
        return list(dict.fromkeys(filter(None, [self.site, *self.confounds])))

    @property
    def required(self) -> dict[str, str]:
        """The columns that nobody may lack, each under the reason for leaving such people out."""
        # A filled-in confound would leave that person's true value for the brain to find.
        reasons = {f"no value for the confound '{name}'": name for name in self.all_confounds}
        return reasons | ({f"no arm in '{self.arm}'": self.arm} if self.arm else {})

    @property
    def left_out(self) -> str | None:
        """The column whose levels are the folds, unless that is just the group."""
        named = re.fullmatch("leave-one-(.+)-out", str(self.folds))
        is_group = named and self.group and named[1] in (self.group, "group")
        return named[1] if named and not is_group else None

    @property
    def strata(self) -> list[str]:
        """The columns, other than plain confounds, whose levels permutations never cross."""
        return [name for name in (self.site, self.permute_within, self.left_out) if name]

    def scheme(self, repeats: int | None = None) -> str:
        """Name the cross-validation, with its own number of repeats or another."""
        if self.folds == LEAVE_ONE_OUT and self.group:
            return f"leave-one-{self.group}-out cross-validation"
        if isinstance(self.folds, str):
            return f"{self.folds} cross-validation"
        count = repeats or self.n_repeats
        return f"{f'{count} repeats of ' if count > 1 else ''}{self.folds}-fold cross-validation"

    @property
    def n_repeats(self) -> int:
        """The number of repeats that really run."""
        return 1 if isinstance(self.folds, str) else self.repeats or 1

    @property
    def n_permutations(self) -> int:
        """The number of permutations that really run."""
        return self.permutations or 0

    @property
    def permutes_all(self) -> bool:
        """Whether every model and imputer is tested, or only the main model."""
        return self.permute == "all" if self.permute else self.permutations is not None
