"""Turn a study file's ``[participants]`` section into its tables."""

from functools import partial
from pathlib import Path

from prognome.errors import InputError
from prognome.readers.measures import StudyColumns
from prognome.readers.tables.columns import Columns
from prognome.readers.tables.participants import Participants
from prognome.readers.tables.reader import NoSuchColumnError, read_numbered, read_table
from prognome.study.schema import ParticipantsSection, StudyFile


def columns_named(section: ParticipantsSection, columns: Columns) -> list[str]:
    """Return the columns that the analysis and the rules of ``include`` need."""
    return [*columns.names, *(each.column for rule in section.rules for each in rule.conditions)]


def study_columns(file: StudyFile, participants: Participants) -> StudyColumns:
    """Return the titles that a table of brain measures should not hold."""
    people, outcomes = file.participants, []
    covariates = [*people.confounds, *people.predictors, people.site, people.group]
    covariates += [*file.analysis.subgroups, file.analysis.permute_within]
    for keys in file.outcome_keys:
        outcomes += [keys["measure"], keys["after"], *(keys["latent"] or ()), *keys["auxiliary"]]
        covariates += [keys["arm"], keys["before"]]
    return StudyColumns([*filter(None, outcomes)], [*filter(None, covariates)], participants.titles)


def read_participants(
    section: ParticipantsSection, folder: Path, columns: Columns, *, by_position: bool = False
) -> Participants:
    """Read the named tables. BIDS's ``phenotype/`` supplies any column that they lack.

    If scans are paired ``by_position``, or are columns of it, a lone table need have no id column.
    """
    names = columns_named(section, columns)
    read = partial(read_table, decimal=section.decimal, sheet=section.sheet, wanted=names)
    paths = section.table_paths(folder)
    try:
        tables = [read(path, section.id) for path in paths]
    except NoSuchColumnError:
        if len(paths) > 1 or not by_position or "id" in section.model_fields_set:
            raise
        table = read_numbered(paths[0], section.decimal, sheet=section.sheet, wanted=names)
        return Participants([table], section.visit)
    if not any(tables[0].id_of(row) for row in tables[0].rows):
        raise InputError(f"{paths[0]} has no row with an id under '{section.id}'.")
    lacking = [name for name in names if not any(table.has(name) for table in tables)]
    if lacking:
        roots = [path.parent for path in paths if path.name == "participants.tsv"]
        files = [path for root in roots for path in sorted(root.glob("phenotype/[!.]*.tsv"))]
        extra, faults = [], []
        for path in files:
            try:
                extra.append(read(path, section.id))
            except InputError as error:
                faults.append(error)
        if faults and not all(any(table.has(name) for table in extra) for name in lacking):
            raise faults[0]
        useful = [table for table in extra if any(table.has(name) for name in lacking)]
        tables += useful or extra  # with nothing useful, their titles still serve the message
    return Participants(tables, section.visit)
