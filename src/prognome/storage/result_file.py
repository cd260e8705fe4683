"""A result as files: its tables as TSV, and all the rest in ``result.npz``."""

import hashlib
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from prognome.errors import InputError
from prognome.prediction.predict import Prediction
from prognome.results.evaluation import Evaluation
from prognome.simulation.simulate import Simulation
from prognome.storage import archive
from prognome.storage.formulas import Named
from prognome.storage.records import pack, unpack
from prognome.storage.writers import Writer, read_tsv, text_file, tsv_text

REPORT, MODEL, RESULT, INPUTS = "report.html", "model.npz", "result.npz", "inputs.tsv"
Result = Evaluation | Simulation | Prediction

_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (Evaluation, Simulation, Prediction)}
_RENAMED = {
    "by_rate": "simulation",
    "over_rates": "simulation_summary",
    "trials": "simulation_trials",
}


def table_files(kind: type[Result]) -> dict[str, str]:
    """Name the file of each attribute that has one."""
    tables = (field.name for field in fields(kind) if field.type is pd.DataFrame)
    return {name: f"{_RENAMED.get(name, name)}.tsv" for name in tables if name != "missing"}


def result_files(result: Result) -> dict[str, Writer]:
    """Return the tables that have rows, and the rest. Only tables name people who were left out."""
    names, arrays = table_files(type(result)), Named()
    tables = {file: getattr(result, name) for name, file in names.items()}
    tables[INPUTS] = result.origin.inputs
    texts = {file: tsv_text(table) for file, table in tables.items() if len(table)}
    rest = vars(result) | {"origin": replace(result.origin, inputs=pd.DataFrame())}
    header = {
        "kind": type(result).__name__,
        "columns": {file: table.dtypes.astype(str).to_dict() for file, table in tables.items()},
        "digests": {file: _digest(text) for file, text in texts.items()},
        "rest": pack(
            {name: rest[name] for name in rest if name not in (*names, "problem")}, arrays
        ),
    }
    files = {file: text_file(text) for file, text in texts.items()}
    return files | {RESULT: partial(archive.write, header=header, arrays=arrays, kind="result")}


def read_result(folder: Path) -> Result:
    """Read what :func:`result_files` wrote."""
    with archive.reading(folder / RESULT, "result") as (header, arrays):
        kind = _KINDS[header["kind"]]
        types: dict[str, Any] = {field.name: field.type for field in fields(kind)}
        rest = {name: unpack(types[name], part, arrays) for name, part in header["rest"].items()}
        tables = {
            file: _table(folder / file, columns, header["digests"].get(file))
            for file, columns in header["columns"].items()
        }
        rest["origin"] = replace(rest["origin"], inputs=tables[INPUTS])
        result: Result = kind(**rest, **{name: tables[f] for name, f in table_files(kind).items()})
        return result


def _table(path: Path, columns: dict[str, str], digest: str | None) -> pd.DataFrame:
    if digest is None:
        return pd.DataFrame(columns=list(columns)).astype(columns)
    if _digest(path.read_text(encoding="utf-8-sig", errors="replace")) != digest:
        raise InputError(
            f"{path} was changed or damaged after the run, perhaps by a spreadsheet. Copy it "
            "again, or repeat the command that wrote it."
        )
    return read_tsv(path, columns)


def _digest(text: str) -> str:
    """Ignore line ends, which Git may change."""
    return hashlib.sha256("\n".join(text.splitlines()).encode()).hexdigest()
