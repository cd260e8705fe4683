"""What the names of a folder's files say: whose they are, what they hold and when it was taken."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path

from prognome.errors import InputError
from prognome.readers.ids import loose
from prognome.readers.patterns import ENTITIES

MAX_FILES = 500_000
EARLY, LATE = "pre|before|baseline", "post|after|follow[ _-]?up"
ANY_SESSION = "ses-*"

# By pattern, each person's file.
Patterns = dict[str, dict[str, str]]


def whole_words(words: str) -> re.Pattern[str]:
    """Match in any letter case, but not inside a word: Score_Pre has "pre", and precentral not."""
    return re.compile(rf"(?<![^\W\d_])(?:{words})(?![^\W\d_])", re.IGNORECASE)


_SESSION = re.compile(r"(?<![^\W_])ses-[^\W_]+")
_ENTITY = re.compile(rf"(?<![^\W_])({'|'.join(ENTITIES)}|contrast|stat)-$")
_NUISANCE = (
    "motions?|movement|realign(ment)?|rp|dfile|fd|framewise|dvars|confounds?|regressors|nuisance"
    "|censor|outliers|physio|events|design|coverage|qc|xfm|affine|warp|bvecs?|bvals?"
)
_NUISANCE_FILE = whole_words(
    rf"{_NUISANCE}|(?<!lesion.)(brain)?mask|dseg|probseg|boldref|ribbon|t[12]w|orderkey"
    "|contrast_matrix|example_func|mean_func|highres"
)
_NO_SCAN_SUFFIXES = (
    *(".json", ".html", ".png", ".svg", ".pdf", ".log", ".toml", ".md", ".par", ".rms"),
    *(".img", ".brik", ".brik.gz"),  # read through their headers
)
_SERIES = re.compile(r"time.?series|ptseries|roisignals|roimean|(?<![a-z])rois?(?![a-z])", re.I)
_EDGES = re.compile(
    r"relmat|netmats|netcc|corr|con(n|mat)|matri|edge|(?<![a-z])[fs]c(?![a-z])", re.I
)


def list_files(folder: Path) -> list[str]:
    """Return the paths inside a folder, without hidden files and prognome's results."""

    def walk() -> Iterator[str]:
        for root, folders, files in os.walk(folder):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            if not {"run.json", "report.html"} <= set(files):
                inside = Path(root).relative_to(folder)
                yield from (
                    (inside / name).as_posix() for name in sorted(files) if name[0] not in ".~_"
                )

    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    names = list(islice(walk(), MAX_FILES + 1))
    if len(names) > MAX_FILES:
        raise InputError(f"{folder} holds over {MAX_FILES:,} files. Name a folder further in.")
    return names


def few_of_each(names: Iterable[str], most: int = 3) -> list[str]:
    """Thin out names that differ only in their numbers, so that they cannot crowd out the rest."""
    alike = defaultdict(list)
    for name in names:
        alike[re.sub(r"\d+", "0", name)].append(name)
    return [name for members in alike.values() for name in members[:most]]


def could_be_scan(name: str) -> bool:
    """Rule out head motion, transforms, masks and other files that pipelines put beside scans."""
    *folders, file = name.split("/")
    # A task may be called "motion", and a way of denoising "confounds".
    telling = re.sub(r"(task|feature|contrast)-[^\W_]+", "", file)
    is_named = re.search("relmat|netcc|correlation|connectome|roisignals", file, re.IGNORECASE)
    return not (
        file.lower().endswith(_NO_SCAN_SUFFIXES)
        or any(re.fullmatch(_NUISANCE, folder, re.IGNORECASE) for folder in folders)
        or (_NUISANCE_FILE.search(telling) and not is_named)
    )


def says_series(name: str) -> bool:
    """Tell whether a name speaks of regions' time series."""
    return bool(_SERIES.search(_telling_part(name)))


def says_edges(name: str) -> bool:
    """Tell whether a name speaks of connections."""
    return bool(_EDGES.search(_telling_part(name)))


def _telling_part(name: str) -> str:
    """Return the file's name or, if that is only an id, its folder's too."""
    parts = name.split("/")
    return "/".join(parts[-2:]) if parts[-1].startswith("{id}.") else parts[-1]


def timing(name: str) -> tuple[bool, bool, list[int]]:
    """Sort earlier scans first, since a response must not be predicted from a later one."""
    session = "".join(_SESSION.findall(name)[:1])
    return (
        bool(whole_words(LATE).search(name) or re.match(f"ses-({LATE})", session, re.I)),
        bool(session) and not re.match(f"ses-({EARLY})", session, re.I),
        [int(number) for number in re.findall(r"\d+", session)],
    )


def in_any_session(pattern: str) -> str:
    """Put a wildcard for the session."""
    return _SESSION.sub(ANY_SESSION, pattern)


def find_patterns(names: Iterable[str], known: Collection[str]) -> Patterns:
    """Replace the id in each file's name. ``known`` holds the ids as ``loose`` spells them."""
    patterns: Patterns = defaultdict(dict)
    for name in names:
        words = list(re.finditer(r"[^\W_]+", name))
        spans = [name[a.start() : b.end()] for i, a in enumerate(words) for b in words[i : i + 4]]
        spans += re.findall(r"(?<=[A-Za-z])\d+", name)
        hits = [text for text in dict.fromkeys(spans) if "/" not in text and loose(text) in known]
        for person in (hit for hit in hits if f"sub-{hit}" not in hits):
            pattern = re.sub(
                rf"(?<![\d])(?<!run-)(?<!ses-){re.escape(person)}(?![^\W_])", "{id}", name
            )
            if "{id}" in pattern:
                runs = re.sub(r"_(run|dir)-[^\W_]+", r"_\1-*", pattern)
                patterns[runs].setdefault(loose(person), name)
    return (
        patterns | _joined(patterns, _with_a_wildcard(patterns)) | _sessions_named_by_date(patterns)
    )


def _with_a_wildcard(patterns: Patterns) -> dict[str, list[str]]:
    """Group patterns that differ in one word, such as a site, unless it tells which scan it is."""
    families = defaultdict(list)
    visit = whole_words(f"{EARLY}|{LATE}|visit|session|ses")
    for pattern in patterns:
        for word in re.finditer(r"(?<![^\W_])(?<!\{)[^\W_]+", pattern.rpartition(".")[0]):
            before, after = pattern[: word.start()], pattern[word.end() :]
            if not (_ENTITY.search(before) or visit.search(word[0])):
                families[f"{before}*{after}"].append(pattern)
    return families


def _sessions_named_by_date(patterns: Patterns) -> Patterns:
    """Join sessions if none of them holds half of the people, as when they are named by date."""
    families = defaultdict(list)
    for pattern in patterns:
        families[in_any_session(pattern)].append(pattern)
    return {
        wild: people
        for wild, people in _joined(patterns, families).items()
        if all(2 * len(patterns[member]) < len(people) for member in families[wild])
    }


def _joined(patterns: Patterns, families: dict[str, list[str]]) -> Patterns:
    """Keep the families in which each person has only one of the patterns."""
    joined = {}
    for wild, members in families.items():
        people = {person: name for member in members for person, name in patterns[member].items()}
        if len(members) > 1 and len(people) == sum(len(patterns[member]) for member in members):
            joined[wild] = people
    return joined
