"""The report's draft of a paper's methods."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from prognome.data.spaces.base import OF_IMAGES, Words
from prognome.errors import continuing, joined
from prognome.report.citations import cited
from prognome.report.page import Draft, Fold, Part, Section
from prognome.results.outcomes import Outcomes


def methods_section(paragraphs: list[list[str]], words: Words = OF_IMAGES) -> Section:
    """Join sentences into paragraphs, and add their references."""
    drafts = [Draft(" ".join(sentences)) for sentences in paragraphs if sentences]
    parts: list[Part] = [*drafts]
    if references := cited(" ".join(draft.text for draft in drafts)):
        parts.append(Fold("References", [references]))
    explanation = (
        "This text describes the analysis that ran, and is written to be pasted into a paper. Add "
        f"how people were recruited, and how their {words.record}s were {words.obtained}."
    )
    return Section("Methods", explanation, parts)


def joint_methods(result: Outcomes) -> list[list[str]]:
    """Give what holds for all outcomes once, and name the outcomes wherever they differ."""
    targets = [each.target for each in result]
    phrases = [each.measures[0] if each.is_class else each.phrase for each in targets]
    named = {f"The outcome was {phrase}." for phrase in phrases}
    paragraphs = []
    for versions in zip(*(each.methods for each in result), strict=True):
        found = outcomes_of(dict(zip(phrases, versions, strict=True)))
        paragraphs.append(
            [
                each
                if len(found[each]) == len(result)
                else f"For {joined(found[each])}, {continuing(each)}"
                for each in _merged(versions)
                if each not in named
            ]
        )
    paragraphs[0].insert(
        0,
        f"We analysed {len(result)} outcomes, each in all participants who had it: "
        f"{joined([f'{phrases[0]} (the primary outcome)', *phrases[1:]])}.",
    )
    return paragraphs


def _merged(versions: Sequence[Sequence[str]]) -> list[str]:
    """Put a sentence that only later versions have just before the next one that is shared."""
    merged: list[str] = []
    for sentences in versions:
        place = len(merged)
        for sentence in reversed(sentences):
            if sentence in merged:
                place = merged.index(sentence)
            else:
                merged.insert(place, sentence)
    return merged


def outcomes_of(sentences: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Turn each outcome's sentences into each sentence's outcomes."""
    found = defaultdict(list)
    for label, some in sentences.items():
        for sentence in dict.fromkeys(some):
            found[sentence].append(label)
    return found
