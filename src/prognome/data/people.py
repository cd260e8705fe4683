"""Tell, from ids and from a column's title and values, which rows may be of one person."""

import re
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import pandas as pd

# What `group` can name although the table has no such column.
ID, WITHOUT_SESSION = "id", "id without session"

_MIN_PEOPLE = 4
_START, _END = r"(?:^|[\W_]+|(?<=\d))", r"(?![a-z\d])"
_SESSION = re.compile(
    rf"(?<=.){_START}(?:(?:ses|run|task|acq)-[a-z]|(?:ses|sess|session|run|visit)[\W_]?\d).*", re.I
)
_OCCASION = re.compile(
    rf"{_START}(?:(?:ses|sess|session|run|visit|vis|mri?|scan|tp|time(?:point)?|wave|rep"
    r"|wk|week|mo|month|yr|year|day)[\W_]?\d\d?|[tv][\W_]?\d|mr_d\d+"
    r"|\d\d?(?:w|wks?|weeks?|m|mo|months?|y|yrs?|years?)"
    r"|(?:pre|post)(?:[\W_]?(?:op|tx|test|treatment))?\d?|before|after|bl|base(?:line)?"
    rf"|(?:fu|fup|follow[\W_]?up)\d{{0,2}}|(?:re)?test|rescan|repeat){_END}",
    re.I,
)
# M01 may be a month, or a site's first man.
_INITIAL = re.compile(rf"{_START}[dmtvwy][\W_]?\d\d?{_END}", re.I)
_COUNTER = re.compile(r"^(.*\d.*?)(?:[\W_]+s?0?([1-9]\d?)|(?:[\W_]+|(?<=\d))([a-d]))$", re.I)
_PART = re.compile(r"[\W_]*(?:[^\W_]*\d|[^\W_]+)")
_SITE = re.compile(r"site|cent(re|er)|scanner|hosp|clinic|cohort|batch|study", re.I)
_SERIAL = re.compile(r"[\W_]+[a-z-]*(\d{3,5}|\d{7})", re.I)

_NUMBER = r"(id|uid|no|nr|num|number|code|key|label|name|identifier)"
_PERSON_TITLE = re.compile(
    r"(src|orig|original|study|bids|unique|anon)?"
    r"(sub|subj|subject|participant|patient|pat|pt|person|individual|volunteer|proband|child)"
    rf"{_NUMBER}?|(case|record|study|client|animal){_NUMBER}|[rpse]?id|ppid|usubjid|guid|mrn|name"
)
_SITE_TITLE = re.compile(
    r"((mri?|scan(ning)?|imaging|study|acq(uisition)?|recruit\w*?)[ _.-]?)?"
    r"(site|cent(re|er)|scanner|hospital|clinic|institution)"
    r"([ _.-]?(id|id_l|name|code|no|num(ber)?|label))?(@.*)?",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"0|-\d+|99+|\W*|n/?a|none|unknown|missing|tbd", re.I)


def group_from_ids(ids: pd.Index, name: str) -> pd.Series | None:
    """Return the column that a name stands for, if it is one that the ids give."""
    if name == WITHOUT_SESSION:
        return pd.Series(people_in(list(map(str, ids)))[0], ids, name=name)
    return pd.Series(list(map(str, ids)), ids, name=name) if name in (ID, ids.name) else None


def people_in(ids: Sequence[str]) -> tuple[list[str], bool]:
    """Return the part of each id that may name the person, and whether the rest is plainly a visit.

    Examples
    --------
    >>> people_in(["sub-01_ses-1", "sub-01_ses-2", "sub-02_ses-1"])
    (['sub-01', 'sub-01', 'sub-02'], True)
    """
    people = list(ids)
    if len(set(stems := [_SESSION.sub("", each) for each in people])) > 1:
        people = stems
    people = _cut_alike(ids, _without(_OCCASION, people))
    if len(set(people)) < len(ids):
        return people, True
    # A count, a date or a condition may follow the person; but so may a person follow a site.
    people = _without_counters(_without(_INITIAL, people))
    if len(set(people)) < len(ids):
        # No site has a person's whole id for its name, so P01 beside P01_2 is plain.
        return people, not {*ids}.isdisjoint(a for a, b in zip(people, ids, strict=True) if a != b)
    parts = [_PART.findall(each) for each in ids]
    for length in range(1, max(map(len, parts), default=0)):
        stems = ["".join(each[:length]) for each in parts]
        are_serial = all(_SERIAL.fullmatch("".join(each[length:])) for each in parts)
        if _are_many(stems, ids) and not are_serial:
            return stems, False
    return list(ids), False


def _without(visit: re.Pattern[str], ids: list[str]) -> list[str]:
    stems = [visit.sub("", each).strip("_-. ") for each in ids]
    return stems if _are_many(stems, ids) else ids


def _cut_alike(ids: Sequence[str], stems: list[str]) -> list[str]:
    """Let the ids that lost a visit show where the person ends in the rest, however it is spelt."""
    forms = {_spelling(stem, "#") for stem, each in zip(stems, ids, strict=True) if stem != each}
    if not forms:
        return stems
    people, first = [], dict[str, str]()
    for stem in stems:
        starts = [
            start for start in accumulate(_PART.findall(stem)) if _spelling(start, "#") in forms
        ]
        person = starts[-1] if starts else stem
        people.append(first.setdefault(_spelling(person), person))
    return people


def _spelling(stem: str, number: str = r"\1") -> str:
    """Spell SUB_01 and sub-1 alike."""
    return " ".join(re.findall(r"[^\W\d_]+|\d+|#", re.sub(r"0*(\d+)", number, stem.lower())))


def _are_many(stems: Sequence[str], whole: Sequence[str]) -> bool:
    """People outnumber their own visits, whereas sites seldom outnumber their people."""
    sizes = pd.Series(dict(zip(whole, stems, strict=True)), dtype=object).value_counts()
    shared = sizes.index[sizes > 1]
    are_sites = any(not stem or (_SITE.match(stem) and _is_one_word(stem)) for stem in shared)
    return len(sizes) >= _MIN_PEOPLE and sizes.max() <= max(len(shared), 5) and not are_sites


def _is_one_word(stem: str) -> bool:
    return bool(re.fullmatch(r"[a-z]+[\W_]?[^\W_]*", stem, re.I))


def _without_counters(ids: list[str]) -> list[str]:
    """Drop the ends of 101.2 and 101b, unless they count so high that they number people."""
    found = [_COUNTER.match(each) for each in ids]
    stems = [match[1] if match else each for match, each in zip(found, ids, strict=True)]
    highest = max((int(match[2] or 2) for match in found if match), default=0)
    return stems if len(set(stems)) >= 3 * highest and _are_many(stems, ids) else ids


def is_person_title(title: str) -> bool:
    """Tell whether a title says that its column names people, as "Subject ID" and "RID" do."""
    return bool(_PERSON_TITLE.fullmatch(re.sub(r"[\W_]", "", title.lower())))


def is_site_title(title: str) -> bool:
    """Tell whether a column's title says that it holds sites, as ``SITE_ID`` does."""
    return bool(_SITE_TITLE.fullmatch(title.strip()))


def may_name_people(title: str) -> bool:
    """Tell whether a title says that its column holds ids of any kind."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title)
    return is_person_title(title) or bool(re.search(rf"(^|[\W_]){_NUMBER}$", words, re.I))


def shared_labels(column: pd.Series) -> np.ndarray | None:
    """Number the labels of a column that repeats some. None if it holds amounts or a few classes.

    A blank, or a label such as 0 that many rows have for want of one, is shared with nobody.
    """
    labels = column.dropna().astype(str).str.strip().str.replace(r"\.0+$", "", regex=True)
    sizes = labels.value_counts()
    blanks = [
        each for each in sizes.index[sizes > 3 * sizes.median()] if _PLACEHOLDER.fullmatch(each)
    ]
    if len(sizes := sizes.drop(blanks)) < _MIN_PEOPLE or sizes.max() == 1:
        return None
    if 3 * len(sizes) < sizes.median() or labels.str.fullmatch(r"-?\d*\.\d+").any():
        return None
    codes = pd.factorize(labels[~labels.isin(blanks)].reindex(column.index))[0]
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
