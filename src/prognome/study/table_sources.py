"""Turn a study file's ``[participants]`` section into its tables."""

from pathlib import Path

from prognome.errors import InputError
from prognome.io.tables.participants import Columns, Participants
from prognome.io.tables.reader import read_table
from prognome.io.tables.table import Table
from prognome.study.schema import ParticipantsSection


def read_participants(section: ParticipantsSection, folder: Path, columns: Columns) -> Participants:
    """Read the named tables. BIDS's ``phenotype/`` supplies any column that they lack."""

    def read(path: Path) -> Table:
        return read_table(
            path, section.id, section.decimal, sheet=section.sheet, wanted=columns.names
        )

    def has(table: Table, name: str) -> bool:
        return table.find_at_visit(name) is not None

    named = [
        folder / text
        for text in ([section.table] if isinstance(section.table, str) else section.table)
    ]
    paths = [path / "participants.tsv" if path.is_dir() else path for path in named]
    tables = [read(path) for path in paths]
    lacking = [name for name in columns.names if not any(has(table, name) for table in tables)]
    if lacking:
        roots = [path.parent for path in paths if path.name == "participants.tsv"]
        files = [path for root in roots for path in sorted(root.glob("phenotype/[!.]*.tsv"))]
        extra, faults = [], []
        for path in files:
            try:
                extra.append(read(path))
            except InputError as error:
                faults.append(error)
        if faults and not all(any(has(table, name) for table in extra) for name in lacking):
            raise faults[0]
        useful = [table for table in extra if any(has(table, name) for name in lacking)]
        tables += useful or extra  # with nothing useful, their titles still serve the message
    return Participants(tables, section.visit)
