"""A result as files: its tables as TSV, and all the rest in ``result.npz``."""

import hashlib
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from prognome.errors import InputError
from prognome.planning.plan import PowerPlan
from prognome.prediction.result import Prediction
from prognome.results.evaluation import Evaluation
from prognome.results.outcomes import Outcomes
from prognome.simulation.simulate import Simulation
from prognome.storage import archive
from prognome.storage.formulas import Named
from prognome.storage.old.formats_2_to_4 import migrated_result, with_parts
from prognome.storage.records import checked, pack, stored_keys, unpack
from prognome.storage.writers import Writer, read_tsv, text_file, tsv_text

REPORT, MODEL, RESULT, INPUTS = "report.html", "model.npz", "result.npz", "inputs.tsv"
Result = Evaluation | Outcomes | Simulation | Prediction | PowerPlan

_KINDS: dict[str, Any] = {
    kind.__name__: kind for kind in (Evaluation, Simulation, Prediction, PowerPlan)
}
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
    parts = list(result) if isinstance(result, Outcomes) else [result]
    names, arrays = table_files(type(parts[0])), Named()
    tables = {file: getattr(result, name) for name, file in names.items()}
    tables[INPUTS] = result.origin.inputs
    texts = {file: tsv_text(table) for file, table in tables.items() if len(table)}
    first, *others = (_part(each, arrays) for each in parts)
    header = {
        "kind": type(parts[0]).__name__,
        "digests": {file: _digest(text) for file, text in texts.items()},
        **first,
        "other_outcomes": others,
    }
    files = {file: text_file(text) for file, text in texts.items()}
    return files | {RESULT: partial(archive.write, header=header, arrays=arrays, kind="result")}


def _part(result: Result, arrays: Named) -> dict[str, Any]:
    """Describe the tables of one result or outcome, and pack all else."""
    names = table_files(type(result))
    tables = {file: getattr(result, name) for name, file in names.items()}
    tables[INPUTS] = result.origin.inputs
    rest = {name: getattr(result, name) for name in stored_keys(result) if name not in names}
    rest["origin"] = replace(result.origin, inputs=pd.DataFrame())
    return {
        "columns": {file: table.dtypes.astype(str).to_dict() for file, table in tables.items()},
        "rest": pack(rest, arrays),
    }


def read_result(folder: Path) -> Result:
    """Read what :func:`result_files` wrote."""
    with archive.reading(folder / RESULT, "result") as (header, arrays):
        kind, parts = _KINDS[header["kind"]], [header, *header.get("other_outcomes", ())]
        types: dict[str, Any] = {field.name: field.type for field in fields(kind)}
        whole = {
            file: _table(folder / file, [part["columns"][file] for part in parts], digest)
            for file, digest in header["digests"].items()
        }
        results = []
        for part in parts:
            rest = unpack(part["rest"], arrays)
            if header["format_version"] < 5:
                rest = migrated_result(rest)
            rest = {name: checked(types[name], each) for name, each in rest.items()}
            outcome = rest["setup"].target.label if len(parts) > 1 else None
            tables = {
                file: _rows(whole.get(file), columns, None if file == INPUTS else outcome)
                for file, columns in part["columns"].items()
            }
            rest["origin"] = replace(rest["origin"], inputs=tables[INPUTS])
            named = {name: tables[f] for name, f in table_files(kind).items() if f in tables}
            if "people" in named:
                named["people"] = with_parts(named["people"])
            results.append(kind(**rest, **named))
        return Outcomes(tuple(results), origin=results[0].origin) if results[1:] else results[0]


def _table(path: Path, columns: list[dict[str, str]], digest: str) -> pd.DataFrame:
    """Read a table that holds one or more outcomes' rows, each with their own columns."""
    if _digest(path.read_text(encoding="utf-8-sig", errors="replace")) != digest:
        raise InputError(
            f"{path} was changed or damaged after the run, perhaps by a spreadsheet. Copy it "
            "again, or repeat the command that wrote it."
        )
    if len(columns) == 1:
        return read_tsv(path, columns[0])
    texts = {name: kind for each in columns for name, kind in each.items() if kind == "str"}
    return read_tsv(path, texts | {"target": "str"})


def _rows(table: pd.DataFrame | None, columns: dict[str, str], outcome: str | None) -> pd.DataFrame:
    if table is not None and outcome is not None:
        table = table[table["target"] == outcome].reset_index(drop=True)
    rows = pd.DataFrame() if table is None or table.empty else table
    return rows.reindex(columns=list(columns)).astype(columns)


def _digest(text: str) -> str:
    """Ignore line ends, which Git may change."""
    return hashlib.sha256("\n".join(text.splitlines()).encode()).hexdigest()
