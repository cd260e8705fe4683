"""Find each person's file from a pattern such as ``maps/{id}_*.nii.gz``."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from prognome.errors import InputError, listed
from prognome.readers.ids import WORD, loose

# The parts of a BIDS name that everyone's files must share.
# Runs and phase-encoding directions may differ. Maps compare their contrasts themselves.
ENTITIES = (
    *("ses", "task", "acq", "ce", "trc", "rec", "echo", "part"),
    *("space", "res", "den", "atlas", "seg", "meas", "feature", "model", "desc"),
)
_WILDCARDS = {"**/": "(?:[^/]+/)*", "*": "[^/]*", "?": "[^/]"}
_HEADERS = (".hdr", ".HEAD")
_RUN = re.compile(r"_(?:run|dir)-[A-Za-z0-9]+")


def find_files(folder: Path, pattern: str, known_ids: Iterable[str]) -> dict[str, list[Path]]:
    """Return the files of each id. ``*``, ``?`` and ``**/`` are wildcards.

    Beside a wildcard a name can hold several possible ids; the longest that the tables know wins.
    """
    root, pattern, parts, search = _split(folder, pattern)
    posix = sorted({Path(name).as_posix() for name in _matches(root, search)})
    spans = {name: found for name in posix if (found := _possible_ids(parts, name))}
    files = defaultdict(list)
    for name, person in _choose_ids(spans, set(map(loose, known_ids))).items():
        files[person].append(root / name)
    scans = {person: _without_companions(found) for person, found in files.items()}
    if not any(scans.values()):
        raise InputError(f"No file matches {root / pattern}.")
    return {person: found for person, found in scans.items() if found}


def require_match(folder: Path, pattern: str) -> None:
    """Refuse a pattern that matches nothing, without listing everything that it matches."""
    root, pattern, _, search = _split(folder, pattern)
    if next(_matches(root, search), None) is None:
        raise InputError(f"No file matches {root / pattern}.")


def only_file(person: str, files: list[Path]) -> Path:
    """Refuse to choose between a person's files."""
    if len(files) > 1:
        advice = " If they are hemispheres, give each a [brain] section of its own."
        raise _too_many(person, files, advice if len(files) == 2 else "")
    return files[0]


def runs_of(person: str, files: list[Path], *, stated: bool) -> list[Path]:
    """Accept several files if the user says that they are runs, or their BIDS names do."""
    joined = concatenations(files)
    runs = [file for file in files if file not in joined]
    if not (stated or are_runs(runs)):
        raise _too_many(person, runs, ' If they are runs of one task, add runs = "average".')
    return runs


def are_runs(files: list[Path]) -> bool:
    """Tell whether the files' BIDS names differ in nothing but the run."""
    rests = {_RUN.sub("", str(file)) for file in files}
    return len(files) == 1 or (len(rests) == 1 and all(_RUN.search(file.name) for file in files))


def concatenations(files: list[Path]) -> list[Path]:
    """Find XCP-D's files that join several runs. They are named like the runs, without a number."""

    def joins(whole: Path, part: Path) -> bool:
        is_wider = set(_RUN.findall(whole.name)) < set(_RUN.findall(part.name))
        return is_wider and _RUN.sub("", str(whole)) == _RUN.sub("", str(part))

    parcellated = [file for file in files if re.search(r"_(seg|atlas)-", file.name)]
    return [whole for whole in parcellated if sum(joins(whole, part) for part in files) > 1]


def _split(folder: Path, pattern: str) -> tuple[Path, str, list[str], str]:
    """Return the folder to search, the rest of the pattern, its parts, and the glob for it."""
    fixed = re.split(r"\{id\}|[*?]", pattern)[0]
    start = fixed.rfind("/") + 1
    root, pattern = folder / pattern[:start], pattern[start:]
    parts = [part for part in re.split(r"(\{id\}|\*\*/|[*?])", pattern) if part]
    search = "".join(part if part in _WILDCARDS else glob.escape(part) for part in parts)
    return root, pattern, parts, search.replace("{id}", "*")


def _matches(root: Path, search: str) -> Iterator[str]:
    """Expand ``**/`` here, because glob would follow a loop of links without end."""
    head, *tail = re.split(r"(?<![^/])\*\*/", search, maxsplit=1)
    # Path.glob would also return hidden files, such as the "._" twins that macOS leaves.
    starts = glob.glob(head, root_dir=root) if head else [""]  # noqa: PTH207
    if not tail:
        yield from starts
        return
    for folder in (folder for start in starts for folder in _folders_in(root / start)):
        yield from (str(folder.relative_to(root) / name) for name in _matches(folder, tail[0]))


def _folders_in(top: Path) -> Iterator[Path]:
    """Yield each folder once, following links except those that lead back up."""
    real_top = Path(os.path.realpath(top))
    seen = {real_top, *real_top.parents}
    for folder, inside, _ in os.walk(top, followlinks=True):
        yield Path(folder)
        visible = [Path(folder, name) for name in inside if not name.startswith(".")]
        inside[:] = []
        for path in sorted(visible, key=lambda path: (path.is_symlink(), path)):
            if (real := path.resolve()) not in seen:
                seen.add(real)
                inside.append(path.name)


def _too_many(person: str, files: list[Path], advice: str) -> InputError:
    return InputError(
        f"The pattern matches {len(files)} files for {person}: {listed(files)}. Narrow it.{advice}"
    )


def _without_companions(files: list[Path]) -> list[Path]:
    """Count an Analyze or AFNI pair once, and pass over BIDS sidecars."""
    names = {file: str(file).removesuffix(".gz").rpartition(".") for file in files}
    with_header = {names[file][0] for file in files if file.suffix in _HEADERS}
    return [
        file
        for file, (stem, _, suffix) in names.items()
        if suffix != "json" and not (suffix in ("img", "BRIK", "mat") and stem in with_header)
    ]


def _choose_ids(spans: dict[str, list[slice]], known: set[str]) -> dict[str, str]:
    """Pick each file's id, at the place in the names where the most different people are found.

    Otherwise the 1 in a stranger's ``visit_1`` would hand that scan to participant 1.
    """

    def places(name: str, span: slice) -> set[int]:
        before, after = WORD.findall(name[: span.start]), WORD.findall(name[span.stop :])
        return {len(before), -1 - len(after)}

    people: dict[int, set[str]] = defaultdict(set)
    for name, found in spans.items():
        for span in (span for span in found if loose(name[span]) in known):
            for place in places(name, span):
                people[place].add(loose(name[span]))
    most = max(map(len, people.values()), default=0)
    usual = {place for place, there in people.items() if len(there) == most}
    ids = {}
    for name, found in spans.items():
        texts = [name[span] for span in found if places(name, span) & usual] or [name[found[0]]]
        # For someone whom the tables lack: ids nearly always end in a digit.
        likeliest = min(texts, key=lambda text: (not text[-1].isdigit(), len(text)))
        recognised = (text for text in texts if loose(text) in known)
        ids[name] = max(recognised, key=len, default=likeliest)
    return ids


def _possible_ids(parts: list[str], name: str) -> list[slice]:
    """List what ``{id}`` could stand for. A wildcard never takes part of a word from it."""
    first = parts.index("{id}")
    before = re.compile(_expression(parts[:first], ""))
    starts = [i for i in range(len(name)) if before.fullmatch(name, 0, i)]
    open_start = first > 0 and parts[first - 1] == "*"
    open_end = parts[first + 1 : first + 2] == ["*"]
    following = _expression(parts[first + 1 :], "[^/]+")
    found = []
    for start in (i for i in starts if not (open_start and _inside_word(name, i))):
        for stop in range(start + 1, len(name[start:].partition("/")[0]) + start + 1):
            if (open_end and _inside_word(name, stop)) or not re.fullmatch(following, name[stop:]):
                continue
            text = name[start:stop]
            repeated = "{id}" in parts[first + 1 :]
            if not repeated or re.fullmatch(_expression(parts, re.escape(text)), name):
                found.append(slice(start, stop))
    return found


def _expression(parts: list[str], for_id: str) -> str:
    return "".join(for_id if p == "{id}" else _WILDCARDS.get(p, re.escape(p)) for p in parts)


def _inside_word(name: str, position: int) -> bool:
    return position > 0 and name[position - 1 : position + 1].isalnum() and position < len(name)
