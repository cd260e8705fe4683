"""Find the ids in names of images, such as sub-01_T1w or /data/sub-01/mri/aseg.mgz."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

from prognome.errors import InputError
from prognome.readers.ids import loose

# Not the 1 of run-1. Programs put letters straight before a name, as in mwp1sub-01.
_START = re.compile(r"sub-|(?<![^\W_])(?<![a-z]-)[^\W_]", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]+")
_MOST_WORDS = 8
_BIDS = re.compile(r"sub-[^\W_]", re.IGNORECASE)
_SMALL_NUMBER = re.compile(r"0*\d{1,2}")
_BEFORE_A_NUMBER = re.compile(r"((sub|subj|subject|participant)[\W_])?", re.IGNORECASE)
# What may differ between people, although their scans are of one kind and one visit.
_HARMLESS = re.compile(
    r"(run|acq|rec)-[^\W_]+|t1w?(?![^\W_])|(?<!ses-)(?<!\d)(19|20)\d{6,12}"
    r"|\.(nii|gz|mgz|xml|mat)\b|[\W_]",
    re.IGNORECASE,
)

# By row: the id, and what follows it.
_Found = dict[int, tuple[str, str]]


def count_people(names: Sequence[str], known_ids: Iterable[str]) -> int:
    """Count the known people whom some names are, or hold."""
    known = set(map(loose, known_ids))
    held = (person for person, _ in _held_ids(names, known)[0].values())
    return len(known.intersection(map(loose, [*names, *held])))


def ids_in(names: Sequence[str], known_ids: Iterable[str], where: str) -> list[str]:
    """Cut each name down to the known id in it. Two scans of a person both get that id."""
    known = set(map(loose, known_ids))
    (found, depth), plain = _held_ids(names, known), known.intersection(map(loose, names))
    if len(plain) > len(found):  # then sub-01_b may be another scan, or another person
        found = {
            row: (person, rest)
            for row, (person, rest) in found.items()
            if not rest and loose(person) not in plain
        }
    examples = {rest: names[row] for row, (_, rest) in reversed(found.items())}
    kinds = Counter(rest for _, rest in found.values()).most_common(2)
    if len(kinds) > 1:
        raise InputError(
            f"The names in {where} hold the ids, but may not all be of the same scan or visit: "
            f"{examples[kinds[0][0]]} and {examples[kinds[1][0]]} differ in more than the id. "
            "Keep one scan for each person, and replace its name with the plain id."
        )
    return [
        found[row][0] if row in found else _stranger(name, depth, known)
        for row, name in enumerate(names)
    ]


def _stranger(name: str, depth: int | None, known: Collection[str]) -> str:
    """Shorten the path of someone who is not in the table, since results list them."""
    part = "" if depth is None or loose(name) in known else "".join(_parts(name)[depth : depth + 1])
    return part if part and loose(part) not in known else name


def _parts(name: str) -> list[str]:
    """Return a file's name, and then its folders outwards."""
    return re.findall(r"[^/\\]+", name)[::-1]


def _held_ids(names: Sequence[str], known: Collection[str]) -> tuple[_Found, int | None]:
    """Look in all names at the one place that gives most people. Also return its folder's depth."""
    paths = {
        row: _parts(name) for row, name in enumerate(names) if name and loose(name) not in known
    }
    places: dict[tuple[int, str], _Found] = defaultdict(dict)
    for row, path in paths.items():
        for depth, part in enumerate(path[:_MOST_WORDS]):
            for before, person, around in _splits(part, known):
                if _BIDS.search(names[row]) and not _BIDS.match(person):
                    continue  # the name itself says whose it is
                sessions = sorted(set(re.findall(r"ses-[^\W_]+", names[row])))
                rest = _without(person, "/".join([around, *path[:depth], *sessions]))
                places[depth, before].setdefault(row, (person, _HARMLESS.sub("", rest).casefold()))
    ranked = sorted(places, key=lambda at: -len({loose(each) for each, _ in places[at].values()}))
    for depth, before in ranked[:1]:
        # In scan_17 or HC_01, the number may count something other than the study's people.
        has_small = any(_SMALL_NUMBER.fullmatch(each) for each, _ in places[depth, before].values())
        if has_small and not _BEFORE_A_NUMBER.fullmatch(before):
            break
        # In PAT_01 beside CON_02, the first part belongs to the id.
        if all("".join(path[depth : depth + 1]).startswith(before) for path in paths.values()):
            return places[depth, before], depth
    return {}, None


def _without(person: str, text: str) -> str:
    """Take an id out of a name, but leave the 1 of T1w or ses-1."""
    if person.isdecimal():
        return re.sub(rf"(?<![^\W_])(?<![a-z]-){person}(?![^\W_])", "", text)
    return text.replace(person, "")


def _splits(part: str, known: Collection[str]) -> Iterator[tuple[str, str, str]]:
    """Yield the longest id that starts at each word, between what places it and the other text."""
    for word in islice(_START.finditer(part), _MOST_WORDS):
        start, is_bids = word.start(), word[0].casefold() == "sub-"
        ends = [each.end() for each in islice(_WORD.finditer(part, start), _MOST_WORDS)]
        for end in [end for end in ends if loose(part[start:end]) in known][-1:]:
            before, person, after = part[:start], part[start:end], part[end:]
            yield ("", person, f"{before}/{after}") if is_bids else (before, person, after)
        if is_bids:
            return
