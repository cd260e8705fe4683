"""Which models without images a study is compared with, and which of them the images add to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from prognome.covariates.model import Covariates
from prognome.data.dataset import Dataset
from prognome.data.lesions import size_columns
from prognome.data.people import is_site_title
from prognome.engine.design import Design
from prognome.errors import InputError, listed
from prognome.targets.base import Target
from prognome.targets.change import BASELINE

MEAN, SITE = "mean", "site"
CONFOUNDS, PREDICTORS, LESION_SIZE = "confounds", "predictors", "lesion-size"
TITLES = {
    MEAN: "the mean alone",
    BASELINE: "the baseline score alone",
    SITE: "site alone",
    LESION_SIZE: "lesion size alone",
    CONFOUNDS: "the confounds alone",
    PREDICTORS: "the clinical predictors alone",
}
NAMES = tuple(TITLES)


def row_label(model: str) -> str:
    """Name a model in a table or a figure: a reference model in words, and any other as it is."""
    return TITLES[model].removeprefix("the ").capitalize() if model in TITLES else model


@dataclass(frozen=True)
class References:
    """The models that use no image. Reports call them reference models.

    Attributes
    ----------
    columns : mapping of str to tuple of str
        By reference model, the columns that it predicts from.
    covariate_model : str
        The reference model that is part of every model, and whose columns leave the features.
    sites : tuple of str
        The columns that mark sites. The first is the one by which a site is new.
    leaves_sites_out : bool
        Whether the folds keep each of those sites out of its own training set.
    """

    columns: Mapping[str, tuple[str, ...]]
    covariate_model: str
    sites: tuple[str, ...]
    leaves_sites_out: bool = False

    @classmethod
    def of(cls, design: Design, target: Target, dataset: Dataset) -> "References":
        """Work them out from the parts that a study gives its columns."""
        _check_names(design, target)
        sites = _site_columns(design, dataset)
        baseline = (target.baseline,) if target.baseline else ()
        held = baseline if target.adjusts_for_baseline else ()
        sizes = tuple(n for n in size_columns(dataset) if design.lesion_size and n in dataset.table)
        confounds = tuple(dict.fromkeys([*held, *design.all_confounds, *sizes]))
        # A site that folds keep out of training can predict nothing.
        shared = tuple(name for name in sites if name not in (design.left_out, design.group))
        columns = {
            BASELINE: baseline,
            SITE: () if shared == confounds else shared,
            LESION_SIZE: sizes,
            CONFOUNDS: confounds if design.all_confounds or (held and sizes) else (),
            PREDICTORS: (*confounds, *design.predictors) if design.predictors else (),
        }
        named = {name: tuple(dict.fromkeys(used)) for name, used in columns.items() if used}
        leaves_sites_out = bool(sites) and sites[0] not in shared
        return cls({MEAN: (), **named}, _covariate_model(named, target), sites, leaves_sites_out)

    @property
    def adjusted(self) -> tuple[str, ...]:
        """The columns that every model holds constant."""
        return self.columns[self.covariate_model]

    @property
    def sizes(self) -> tuple[str, ...]:
        """The columns that are computed from the scans: the total sizes of lesions."""
        return self.columns.get(LESION_SIZE, ())

    @property
    def main_metric(self) -> str:
        """The share of the variance that is due to the features."""
        return "r2_added" if self.adjusted else "r2"

    @property
    def nested(self) -> list[str]:
        """The reference models that the models contain. The images add to the best of these."""
        if not self.adjusted:
            return []
        return [name for name, used in self.columns.items() if set(used) <= set(self.adjusted)]

    @property
    def adds_within_sites(self) -> bool:
        """Whether added R² is measured within sites, because no reference can predict them."""
        if not (self.adjusted and self.sites):
            return False
        return self.leaves_sites_out or self.sites[0] not in self.adjusted

    def read(self, dataset: Dataset, design: Design, target: Target) -> Covariates:
        """Read every reference model's columns."""
        names = dict.fromkeys(name for used in [*self.columns.values()][::-1] for name in used)
        # What an adjusted column holds is settled by its effect on the target, not by its title.
        sites = [name for name in self.sites if name == design.site or name not in self.adjusted]
        categories = {*design.categories, *sites}
        scores = {*design.predictors, *size_columns(dataset), target.baseline or ""} - categories
        return Covariates.read(dataset, list(names), categories, {*design.quantities, *scores})

    def only(self, held: Sequence[str]) -> "References":
        """Keep the mean, and make any given columns the only covariates."""
        columns = {MEAN: (), **({CONFOUNDS: tuple(held)} if held else {})}
        return replace(self, columns=columns, covariate_model=[*columns][-1])

    def without_predictors(self, target: Target) -> "References":
        """Take out the clinical predictors, for a study in which they are what is tested."""
        columns = {name: used for name, used in self.columns.items() if name != PREDICTORS}
        return replace(self, columns=columns, covariate_model=_covariate_model(columns, target))

    def holding_baseline(self) -> "References":
        """Put the baseline score in the covariate model."""
        held = (*self.columns[BASELINE], *self.adjusted)
        return replace(self, columns={**self.columns, BASELINE: held}, covariate_model=BASELINE)

    def title(self, name: str) -> str:
        """Say what a reference model is, for a sentence."""
        if name == SITE:
            return f"{listed(self.columns.get(SITE, ()))} alone"
        return TITLES[name]


def _covariate_model(columns: Mapping[str, tuple[str, ...]], target: Target) -> str:
    last = BASELINE if target.baseline and target.adjusts_for_baseline else MEAN
    return next((name for name in (PREDICTORS, CONFOUNDS, LESION_SIZE) if name in columns), last)


def _site_columns(design: Design, dataset: Dataset) -> tuple[str, ...]:
    named = [design.left_out, design.permute_within, design.group, *design.subgroups]
    named += [*design.confounds, *design.predictors]
    titled = [name for name in named if name and is_site_title(name)]
    marked = dict.fromkeys([design.site, *titled, design.left_out, design.permute_within])
    return tuple(
        name
        for name in marked
        if name
        and name not in design.quantities
        and 1 < dataset.column(name).nunique() <= len(dataset.table) / 2
    )


def _check_names(design: Design, target: Target) -> None:
    covariates = {*design.all_confounds, *design.predictors}
    # Adjusting for the baseline, or for an auxiliary score, is a fair question.
    if shared := covariates & set(target.own_columns):
        raise InputError(
            f"'{min(shared)}' is part of the outcome and cannot also be a confound. To adjust "
            "another outcome for it, give that outcome a study file of its own."
        )
    if stray := set(design.categories) - covariates - {*target.outcome_columns, *design.subgroups}:
        raise InputError(
            f"'categories' names '{min(stray)}', which is not in 'confounds' or 'predictors', and "
            "is not the outcome."
        )
    if stray := set(design.quantities) - covariates - {*target.measures, *design.subgroups}:
        raise InputError(
            f"'quantities' names '{min(stray)}', which is not in [target], 'confounds' or "
            "'predictors'."
        )
