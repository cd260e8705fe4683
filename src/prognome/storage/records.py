"""Write records as JSON and named arrays, by the keys in ``schema.toml``, and read them back."""

import tomllib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from nibabel import cifti2
from nibabel.cifti2.parse_cifti2 import Cifti2Parser
from pydantic import ConfigDict, TypeAdapter
from pydantic.config import ExtraValues

from prognome.data.spaces import SPACES
from prognome.models.formula import Formula
from prognome.prepare.catalogue import STEPS
from prognome.storage.archive import Arrays
from prognome.storage.formulas import Named, read_formula, write_formula
from prognome.targets.catalogue import TARGETS
from prognome.text.notes import Note

Record = TypeVar("Record")


def pack(value: Any, arrays: Named) -> Any:
    """Return JSON for a value, and add its arrays to ``arrays``. Keys with a $ first are ours."""
    name = f"array{len(arrays)}"
    if isinstance(value, np.ndarray):
        arrays[name] = value.astype(str) if value.dtype == object else value
        return {"$array": name}
    if isinstance(value, Note):
        return {"$note": [str(value), value.codes]}
    if isinstance(value, Formula):
        return {"$formula": [write_formula(value, f"{name}_", arrays), f"{name}_"]}
    if isinstance(value, pd.DataFrame):
        index = None if isinstance(value.index, pd.RangeIndex) else [value.index.name, *value.index]
        columns = value.astype(object).where(value.notna(), None).to_dict("list")
        return {"$table": pack(columns, arrays), "$index": pack(index, arrays)}
    if isinstance(value, cifti2.Axis):
        arrays[name] = np.frombuffer(cifti2.Cifti2Header.from_axes([value]).to_xml(), np.uint8)
        return {"$axis": name}
    if isinstance(value, float | np.floating) and not np.isfinite(value):
        return {"$float": str(value)}
    if is_dataclass(value):
        parts = {each: pack(getattr(value, each), arrays) for each in stored_keys(value)}
        return (
            {"$kind": [kind, parts]}
            if (kind := getattr(type(value), "kind", None)) in _kinds()
            else parts
        )
    if isinstance(value, Mapping):
        pairs = [(key, pack(each, arrays)) for key, each in value.items()]
        is_plain = all(isinstance(key, str) and not key.startswith("$") for key in value)
        return dict(pairs) if is_plain else {"$pairs": pairs}
    if isinstance(value, list | tuple):
        return [pack(each, arrays) for each in value]
    return value.item() if isinstance(value, np.generic) else value


def checked(kind: type[Record], value: object, extra: ExtraValues = "forbid") -> Record:
    """Build some type from plain values, or raise ValueError. An unknown key must not be lost."""
    config = ConfigDict(arbitrary_types_allowed=True, extra=extra)
    return TypeAdapter(list[kind], config=config).validate_python([value])[0]  # type: ignore[valid-type]


def stored_keys(record: Any) -> list[str]:
    """Name the parts of a record that are written. A kind that is not listed has all its fields."""
    return schema().get(type(record).__name__) or [field.name for field in fields(record)]


@cache
def schema() -> dict[str, list[str]]:
    """Return the keys of each kind of record."""
    listed = tomllib.loads(files(__package__).joinpath("schema.toml").read_text("utf-8"))
    return {name: keys.split() for name, keys in listed.items()}


def unpack(packed: Any, arrays: Arrays) -> Any:
    """Read what :func:`pack` wrote, as plain values. Only the catalogues' kinds are made."""
    match packed:
        case {"$array": name}:
            return arrays[name]
        case {"$formula": [header, prefix]}:
            return read_formula(header, prefix, arrays)
        case {"$table": columns}:
            index = packed.get("$index")
            return pd.DataFrame(
                unpack(columns, arrays), index and pd.Index(index[1:], name=index[0])
            )
        case {"$axis": name}:
            (parser := Cifti2Parser()).parse(arrays[name].tobytes())
            return parser.header.get_axis(0)
        case {"$note": [text, codes]}:
            return Note.stored(text, codes)
        case {"$float": text}:
            return float(text)
        case {"$kind": [kind, parts]}:
            return checked(_kinds()[kind], unpack(parts, arrays))
        case {"$pairs": pairs}:
            return {_hashable(key): unpack(each, arrays) for key, each in pairs}
        case dict():
            return {key: unpack(each, arrays) for key, each in packed.items()}
        case list():
            return [unpack(each, arrays) for each in packed]
    return packed


def _hashable(key: Any) -> Any:
    return tuple(map(_hashable, key)) if isinstance(key, list) else key


def _kinds() -> dict[str, Any]:
    return {each.kind: each for kinds in (SPACES, STEPS, TARGETS) for each in kinds}
