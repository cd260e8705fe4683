"""Writers of single result files, and names for them."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

Writer = Callable[[Path], object]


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
        risky = {text: f"'{text}" for text in distinct if re.match(r"[=+\-@\t\r]", str(text))}
        safe[name] = safe[name].replace(risky) if risky else safe[name]
    return str(
        safe.to_csv(sep="\t", index=False, na_rep="n/a", float_format="%.10g", lineterminator="\n")
    )
