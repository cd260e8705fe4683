"""Turn a study file's ``[participants]`` section into its tables."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from prognome.errors import InputError
from prognome.readers.tables.columns import Columns
from prognome.readers.tables.participants import Participants
from prognome.readers.tables.reader import NoSuchColumnError, read_table
from prognome.study.schema import ParticipantsSection


def columns_named(section: ParticipantsSection, columns: Columns) -> list[str]:
    """Return the columns that the analysis and the rules of ``include`` need."""
    return [*columns.names, *(each.column for rule in section.rules for each in rule.conditions)]


def read_participants(
    section: ParticipantsSection, folder: Path, columns: Columns, *, by_position: bool = False
) -> Participants:
    """Read the named tables. BIDS's ``phenotype/`` supplies any column that they lack.

    If scans are paired ``by_position``, a lone table need have no id column.
    """
    names = columns_named(section, columns)
    read = partial(read_table, decimal=section.decimal, sheet=section.sheet, wanted=names)
    paths = section.table_paths(folder)
    try:
        tables = [read(path, section.id) for path in paths]
    except NoSuchColumnError:
        if len(paths) == 1 and by_position and "id" not in section.model_fields_set:
            for name in names:
                with suppress(NoSuchColumnError):
                    return Participants([read(paths[0], name, numbered=True)], section.visit)
        raise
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
