"""Tell from their titles which columns are times to an event, and which mark the event."""

import re
from collections.abc import Collection, Iterable

_UNITS = {
    "day": "days?",
    "week": "weeks?|wks?",
    "month": "months?|mos?|mths?",
    "year": "years?|yrs?",
}
_TIME = "|".join(["time|duration", *_UNITS.values()])
# These name a time without any unit.
_ENDPOINT = "survival|os|pfs|dfs|rfs|efs|dss|ttp|tte|futime|survtime"
_EVENTS = {
    "death": r"surv(iv.*|time)?|os|dss|deaths?|died|dead|deceased|alive|living|vital|mortality",
    "relapse": r"relaps.*|recur.*|rfs|dfs|progress(ion|ed|or)|pfs|ttp",
    "conversion": r"conver(sion|ted|ter|t)|transition(ed)?|progress(ion|ed|or)",
    "remission": r"remission|remit.*",
}
_ANY_EVENT = "event|efs|tte|futime|fu|follow|followup|censor.*"
_CENSORED = "(un)?cens(or.*)?|cnsr"
# A time that ends at the scan, or a count, is known for everyone.
_NOT_AHEAD = "since|ago|age|before|prior|previous|past|pre|illness|per|rate|n|number|score|reaction"
_NOT_A_MARK = (
    f"{_NOT_AHEAD}|history|hx|family|cause|type|adverse|life|motion|volumes?|frames?|scans?"
)
_FILLER = "event|status|stat|fustat|observed|occurred|indicator|ind|flag|is|had|has|yn"
_SPARED = f"{_CENSORED}|alive|living|surviv(ed|or)|.*free|stable|no|non.*|not|without"
_GOOD_STATE = "remi(ssion|t.*)|well|sober|abstinen.*"

# How plainly a title names a time to an event: "months", "days_to_discharge", "survival_days".
BARE, UNTIL, NAMED = 1, 2, 3


def words_of(title: str) -> list[str]:
    """Split a title, without any visit, into words in lower case."""
    spaced = re.sub(
        r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", title.partition("@")[0]
    )
    return re.findall(r"[^\W\d_]+", spaced.casefold())


def unit_of(title: str) -> str | None:
    """Return the unit of time that a title names, if it names just one."""
    units = [unit for unit, spelt in _UNITS.items() if _has(words_of(title), spelt)]
    return units[0] if len(units) == 1 else None


def may_mean_spared(event: str, time: str) -> bool:
    """Tell whether 1, under such a title, may well mean that the event did not happen."""
    words = words_of(event)
    if _has(words, "survival") and not _has(words, "event|death|died|dead"):
        return True
    is_good = _has(words, _GOOD_STATE) and not _has(words_of(time), _GOOD_STATE)
    return is_good or _has(words, _SPARED)


def is_vague(mark: str) -> bool:
    """Tell whether a title, such as "status", could be about anything."""
    return set(words_of(mark)) <= {"status", "stat"}


def marks_of(time: str, titles: Collection[str]) -> list[str]:
    """Return the titles that may say whether a time ended in its event, the likeliest first."""
    if not (rank := _rank(time)):
        return []
    # A lone "censored" belongs to the plainest time of the table.
    is_plainest = rank >= max((_rank(t) for t in titles if _has(words_of(t), _TIME)), default=0)
    own = words_of(time)
    fits = {title: _fit(own, rank, words_of(title), is_plainest=is_plainest) for title in titles}
    found = [title for title, fit in fits.items() if fit and title != time.partition("@")[0]]
    return sorted(found, key=lambda title: -fits[title])


def _has(words: Iterable[str], pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in words)


def _events_in(words: list[str]) -> set[str]:
    found = {event for event, spelt in _EVENTS.items() if _has(words, spelt)}
    return found - {"death"} or found  # relapse-free survival ends in a relapse


def _rank(title: str) -> int:
    words = words_of(title)
    if not words or _has(words, _NOT_AHEAD):
        return 0
    has_unit = _has(words, _TIME)
    if _has(words, _ENDPOINT) or (has_unit and (_events_in(words) or _has(words, _ANY_EVENT))):
        return NAMED
    if has_unit and _has(words[:-1], "to|until|till"):
        return UNTIL
    return BARE * all(_has([word], f"{_TIME}|in") for word in words)


def _fit(time: list[str], rank: int, mark: list[str], *, is_plainest: bool) -> int:
    """Score a mark: 3 if it names the time's own event, 2 or 1 if it names none, and else 0."""
    if not mark or _has(mark, f"{_NOT_A_MARK}|{_TIME}|date"):
        return 0
    ours, theirs = _events_in(time), _events_in(mark)
    rest = [word for word in mark if not _has([word], f"{_FILLER}|{_CENSORED}")]
    stems = {word[:5] for word in time if not _has([word], f"{_TIME}|to|until|till|in")}
    if ours & theirs or (rest and all(word[:5] in stems for word in rest)):
        return 3
    if theirs:  # "followup_months" and "time" end in whichever event there is
        return 2 * (not ours and (rank == NAMED or (time == ["time"] and is_plainest)))
    if rest or not is_plainest:
        return 0
    if _has(mark, f"{_CENSORED}|event|fustat"):
        return 2
    return int(_has(mark, "status|stat|observed") and (rank == NAMED or time == ["time"]))
