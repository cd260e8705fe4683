"""Match ids between files, also inside names of images such as /data/sub-01/mri/aseg.mgz.

Ids are text, and other spellings match only if unambiguous.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

from prognome.errors import InputError, listed

# Not the 1 of run-1. Programs put letters straight before a name, as in mwp1sub-01.
_START = re.compile(r"sub-|(?<![^\W_])(?<![a-z]-)[^\W_]", re.IGNORECASE)
WORD = re.compile(r"[^\W_]+")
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


def loose(spelling: str) -> str:
    """Keep what survives BIDS and spreadsheets: ``sub-007``, ``007`` and ``7.0`` agree."""
    text = unicodedata.normalize("NFKC", spelling).strip().casefold().removeprefix("sub-")
    text = text.replace("ndar_", "ndar")  # BIDS allows no underscore in NDA's ids
    number = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", text)
    return number[1] if number else text


def in_order(ids: Iterable[str]) -> list[str]:
    """Sort ids so that neither a file's row order nor the ids' spelling can change a result."""
    return sorted(ids, key=lambda spelling: (len(loose(spelling)), loose(spelling), spelling))


def match(ours: Iterable[str], theirs: Iterable[str], where: str) -> dict[str, str]:
    """Pair ids that are equal, then those that are loosely equal."""
    left, right = dict.fromkeys(ours), dict.fromkeys(theirs)
    pairs = {spelling: spelling for spelling in left if spelling in right}
    rest: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, spellings in enumerate((left, right)):
        for spelling in spellings:
            if spelling not in pairs:
                rest[loose(spelling)][side].append(spelling)
    for left_spellings, right_spellings in rest.values():
        if left_spellings and right_spellings:
            if len(left_spellings) + len(right_spellings) > 2:
                raise InputError(
                    f"The ids {listed(left_spellings)} and, in {where}, {listed(right_spellings)} "
                    "could match in more than one way. Spell each person's id the same everywhere."
                )
            pairs[left_spellings[0]] = right_spellings[0]
    return pairs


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
        bare = {row: person for row, (person, rest) in found.items() if not rest}
        found = {row: found[row] for row, person in bare.items() if loose(person) not in plain}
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
    unknown = (row for row, name in enumerate(names) if name and loose(name) not in known)
    paths = {row: _parts(names[row]) for row in unknown}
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
        ends = [each.end() for each in islice(WORD.finditer(part, start), _MOST_WORDS)]
        for end in [end for end in ends if loose(part[start:end]) in known][-1:]:
            before, person, after = part[:start], part[start:end], part[end:]
            yield ("", person, f"{before}/{after}") if is_bids else (before, person, after)
        if is_bids:
            return
