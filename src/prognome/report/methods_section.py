"""The report's draft of a paper's methods."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from prognome.data.words import OF_IMAGES, Words
from prognome.errors import joined
from prognome.report.page import Draft, Fold, Part, Section
from prognome.report.references import cited
from prognome.results.outcomes import Outcomes


def methods_section(paragraphs: list[list[str]], words: Words = OF_IMAGES) -> Section:
    """Join sentences into paragraphs, and add their references."""
    drafts = [Draft(" ".join(sentences)) for sentences in paragraphs if sentences]
    parts: list[Part] = [*drafts]
    if references := cited(" ".join(draft.text for draft in drafts)):
        parts.append(Fold("References", [references]))
    explanation = (
        "Written from the settings that ran, to paste into a paper. Add how people were recruited, "
        f"and how their {words.record}s were {words.obtained}."
    )
    return Section("Methods", explanation, parts)


def joint_methods(result: Outcomes) -> list[list[str]]:
    """Give what holds for all outcomes once, and then what is particular to each."""
    paragraphs, particular = [], defaultdict(list)
    outcomes = [each.target.label for each in result]
    for sentences in zip(*(each.methods for each in result), strict=True):
        by_outcome = dict(zip(outcomes, sentences, strict=True))
        found = outcomes_of(by_outcome)
        paragraphs.append([each for each, labels in found.items() if len(labels) == len(result)])
        for sentence, labels in found.items():
            if len(labels) < len(result):
                particular[joined(labels)].append(sentence)
    opening = f"There were {len(result)} outcomes, of which {result[0].target.label} was primary."
    paragraphs[0].insert(0, opening)
    return [*paragraphs, *([f"For {labels}:", *each] for labels, each in particular.items())]


def outcomes_of(sentences: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Turn each outcome's sentences into each sentence's outcomes."""
    found = defaultdict(list)
    for label, some in sentences.items():
        for sentence in dict.fromkeys(some):
            found[sentence].append(label)
    return found
