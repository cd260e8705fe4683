"""Single result files: their writers, their names, and the reader of their tables."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import pandas as pd

Writer = Callable[[Path], object]
# What a spreadsheet would run. Any apostrophes before it get one more, so that reading can tell.
_FORMULA = r"'*[=+\-@\t\r]"


def task_labels(tasks: Iterable[str]) -> dict[str, str]:
    """Give each task a label that any file system takes, and tells from the others."""
    labels = {name: re.sub(r"[^A-Za-z0-9]", "", name)[:60] for name in tasks}
    if all(labels.values()) and len(set(map(str.lower, labels.values()))) == len(labels):
        return labels
    return {
        name: f"{number}{label}" for number, (name, label) in enumerate(labels.items(), start=1)
    }


def text_file(content: str) -> Writer:
    """Return a writer of text."""
    return lambda path: path.write_text(content, encoding="utf-8", newline="")


def tsv(table: pd.DataFrame) -> Writer:
    """Return a writer of a table."""
    return lambda path: text_file(tsv_text(table))(path)


def tsv_text(table: pd.DataFrame) -> str:
    """Write out a table, in which text that a spreadsheet would run stays text."""
    safe = table.copy()
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        distinct = safe[name].dropna().unique()
        risky = {text: f"'{text}" for text in distinct if re.match(_FORMULA, str(text))}
        safe[name] = safe[name].replace(risky) if risky else safe[name]
    return str(
        safe.to_csv(sep="\t", index=False, na_rep="n/a", float_format="%.10g", lineterminator="\n")
    )


def read_tsv(path: Path, types: Mapping[str, str]) -> pd.DataFrame:
    """Read what :func:`tsv` wrote, with the given types for those columns that it has."""
    table = pd.read_csv(path, sep="\t", dtype=dict(types), keep_default_na=False, na_values="n/a")
    texts = table.select_dtypes(exclude=["number", "bool"]).dtypes
    return table.replace(dict.fromkeys(texts.index, f"^'(?={_FORMULA})"), "", regex=True).astype(
        texts
    )
