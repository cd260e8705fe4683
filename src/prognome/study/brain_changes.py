"""The ``[brain]`` sections that are the change between two others."""

from collections.abc import Callable, Mapping

from prognome.data.spaces import Space
from prognome.errors import InputError, suggestion
from prognome.readers.scans import Scans, SessionChange
from prognome.study.schema import StudyFile

# Makes the readers of a study file's sections, given a model's spaces.
Read = Callable[[StudyFile, Mapping[str, Space]], dict[str, Scans]]


def tasks_with_changes(
    file: StudyFile, trained: Mapping[str, Space], read: Read
) -> dict[str, Scans]:
    """Return a reader per task. A session is no task of its own, unless a change keeps it."""
    changes = {name: section.change for name, section in file.brain.items() if section.change}
    plain = [name for name in file.brain if name not in changes]
    for name, sessions in changes.items():
        for session in (each for each in sessions if each not in plain):
            raise InputError(
                f"In [brain.{name}], 'change' names '{session}', which is not a [brain] section "
                f"with files. {suggestion(session, plain)}"
            )

    def readers(names: list[str], spaces: Mapping[str, Space]) -> dict[str, Scans]:
        sections = {name: file.brain[name] for name in names}
        return read(file.model_copy(update={"brain": sections}), spaces)

    def open_session(name: str, space: Space | None) -> Scans:
        if name not in (found := readers([name], {name: space} if space else {})):
            raise InputError(
                f"'{name}' holds several tasks, so it cannot be one session of a change. Choose "
                "one with 'task'."
            )
        return found[name]

    spent = {each for sessions in changes.values() for each in sessions}
    spent -= {each for section in file.brain.values() for each in section.keep}
    tasks = readers([name for name in plain if name not in spent], trained)
    return tasks | {
        name: SessionChange(name, sessions, open_session, trained.get(name))
        for name, sessions in changes.items()
    }
