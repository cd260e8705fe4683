"""Turn a study file's ``[brain]`` sections into readers."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from pathlib import Path

from prognome.data.connectomes.triangles import FileLayout, Numbers
from prognome.data.spaces import EdgeSpace, MapSpace, Space, TableSpace
from prognome.data.spaces.base import Settings
from prognome.errors import InputError, listed, suggestion
from prognome.readers.connectomes.arrays import HDF5_SUFFIXES, datasets_by_person
from prognome.readers.connectomes.cohort import Connectomes, without_dropped_nodes
from prognome.readers.connectomes.node_tables import read_nodes
from prognome.readers.connectomes.person_files import read_runs
from prognome.readers.connectomes.stacks import read_stack
from prognome.readers.id_order import read_id_order
from prognome.readers.ids import match
from prognome.readers.images import bold, masks
from prognome.readers.images.maps import Maps
from prognome.readers.images.masks import Atlas, Masking, is_atlas
from prognome.readers.images.named_atlases import is_name
from prognome.readers.images.reader import read_map, read_map_stack
from prognome.readers.images.volumes import Map
from prognome.readers.measures import Measures
from prognome.readers.patterns import find_files, only_file, runs_of
from prognome.readers.scans import Scans, SessionChange, compare_files
from prognome.readers.tables.columns import Columns
from prognome.readers.tables.measure_files import read_measure_table
from prognome.readers.tables.participants import Participants
from prognome.study.schema import BrainSection, MaskSection, StudyFile


def read_tasks(
    file: StudyFile, folder: Path, participants: Participants, trained: Mapping[str, Space]
) -> dict[str, Scans]:
    """Return a reader per task. Given a model's spaces, no choice depends on who else is read.

    A session of a change is no task of its own, unless the change keeps it.
    """
    changes = {name: section.change for name, section in file.brain.items() if section.change}
    plain = [name for name in file.brain if name not in changes]
    for name, sessions in changes.items():
        for session in (each for each in sessions if each not in plain):
            raise InputError(
                f"In [brain.{name}], 'change' names '{session}', which is not a [brain] section "
                f"with files. {suggestion(session, plain)}"
            )
    source = partial(BrainSource, file, folder, participants)

    def open_session(name: str, space: Space | None) -> Scans:
        if name not in (found := source(name, space).tasks()):
            raise InputError(
                f"'{name}' holds several tasks, so it cannot be one session of a change. Choose "
                "one with 'task'."
            )
        return found[name]

    spent = {each for sessions in changes.values() for each in sessions}
    spent -= {each for section in file.brain.values() for each in section.keep}
    tasks: dict[str, Scans] = {}
    for name in (each for each in plain if each not in spent):
        readers = source(name, trained.get(name) or trained.get(f"{name}-1")).tasks()
        for clash in sorted(readers.keys() & tasks.keys()):
            raise InputError(f"Two tasks would be named '{clash}'. Rename a [brain] section.")
        tasks |= readers
    for name, sessions in changes.items():
        tasks[name] = SessionChange(name, sessions, open_session, trained.get(name))
    return tasks


def _settings(brain: BrainSection) -> Settings:
    of_bold = {"contrast", "start_time", "smoothing", "high_pass", "low_pass", "confound_columns"}
    return brain.model_dump(include={"zeros", *(of_bold if brain.bold else ())})


def _as_trained(name: str, brain: BrainSection, trained: Settings) -> BrainSection:
    """Take a model's settings where a section gives none, and refuse others."""
    if "contrast" in trained:  # a model of format 1 records none, and its t maps used none
        trained = {"start_time": 0.0, **trained}
    shared = {key: trained[key] for key in _settings(brain) if key in trained}
    for key in brain.model_fields_set & set(shared):
        if getattr(brain, key) != shared[key]:
            raise InputError(
                f"The model's '{name}' was made with {key} = {shared[key]!r}, not "
                f"{getattr(brain, key)!r}. Leave the key out."
            )
    return brain.model_copy(update=shared)


@dataclass(frozen=True)
class BrainSource:
    """One ``[brain]`` section, with what it needs to know of the rest of the study."""

    file: StudyFile
    folder: Path
    participants: Participants
    name: str
    trained: Space | None
    # Each person's confounds and events, by their key, once they have been looked for.
    _companions: dict[str, dict[str, list[Path]]] = field(default_factory=dict)

    @cached_property
    def section(self) -> BrainSection:
        """Its keys, with those of the model that it is read for."""
        given = self.file.brain[self.name]
        return (
            _as_trained(self.name, given, self.trained.reading.settings) if self.trained else given
        )

    def tasks(self) -> dict[str, Scans]:
        """Return its task, or one per task of a stack that holds several."""
        if self.section.tables:
            tasks = self._table_readers()
        else:
            tasks = self._map_readers() if self.section.gives_maps else self._edge_readers()
        title = self._atlas and self._atlas.title
        for name, scans in tasks.items():
            scans.settings = _settings(self.section) | ({"atlas": title} if title else {})
            if files := self._files:
                scans.compare_files = partial(compare_files, name, files, self.section.may_differ)
        return tasks

    def _table_readers(self) -> dict[str, Scans]:
        section, shared = self.section, self.file.participants
        known = list(self.participants.ids)
        tables = [
            self.participants.numbered.get(self.folder / path)
            or read_measure_table(self.folder / path, shared.id, known, shared.decimal)
            for path in section.tables
        ]
        missing = shared.missing if section.missing is None else section.missing
        outcomes, covariates = _study_columns(self.file)
        measures = Measures(
            tables,
            self.name,
            known,
            section.columns or (),
            list(map(str, section.drop)),
            Columns(missing=missing, not_missing=shared.not_missing),
            self._zeros_are_missing,
            self.trained if isinstance(self.trained, TableSpace) else None,
            outcomes,
            covariates,
            self.participants.titles,
        )
        return {self.name: measures}

    def _map_readers(self) -> dict[str, Scans]:
        source: Mapping[str, Callable[[], Map]]
        if "{id}" in self.section.pattern:
            source = {person: partial(self._map, person) for person in self._files}
        else:
            source = read_map_stack(self.folder / self.section.pattern, self._id_order())
        maps = Maps(
            source,
            self._mask(),
            zeros_are_missing=self._zeros_are_missing,
            preprocessing=self._preprocessing,
        )
        return {self.name: maps}

    def _edge_readers(self) -> dict[str, Scans]:
        section, layout = self.section, self._layout
        if "{id}" in section.pattern:
            source = {person: partial(self._numbers, person) for person in self._files}
            return {self.name: Connectomes(source, layout, self.name, self._preprocessing)}
        sources, layout = read_stack(
            self.folder / section.pattern, layout, average_runs=bool(section.runs)
        )
        names = [
            f"{self.name}-{n + 1}" if len(sources) > 1 else self.name for n in range(len(sources))
        ]
        return {name: Connectomes(s, layout, name) for name, s in zip(names, sources, strict=True)}

    def _preprocessing(self, person: str) -> list[str]:
        """Say, for a methods section, what is computed from BOLD."""
        if not self.section.bold:
            return []
        return list(bold.describe(self._runs(person), self._processing, self._bold_atlas))

    def _origin_of_nodes(self) -> list[str]:
        """Name the file of nodes. An atlas that has a title is named along with the edges."""
        if not (given := self.section.nodes) or (self._atlas and self._atlas.title):
            return []
        source = self._atlas.phrase if self._atlas else f"the table {Path(given).name}"
        return [f"The nodes were the regions of {source}."]

    @property
    def _zeros_are_missing(self) -> bool | None:
        """None leaves it to the reader, which goes by the values."""
        return None if self.section.zeros is None else self.section.zeros == "missing"

    @cached_property
    def _atlas(self) -> Atlas | None:
        """The one that gives the mask or the nodes."""
        mask, nodes = self.section.mask, self.section.nodes
        if isinstance(mask, MaskSection):
            given = mask.atlas
        elif mask:
            given = mask if is_name(mask, self.folder) else None
        elif nodes:
            given = nodes if is_atlas(nodes, self.folder) else None
        else:
            return self._bold_atlas
        return Atlas.find(given, self.folder) if given else None

    @cached_property
    def _bold_atlas(self) -> Atlas | None:
        return Atlas.find(self.section.atlas, self.folder) if self.section.atlas else None

    @cached_property
    def _layout(self) -> FileLayout:
        section, notes = self.section, list[str]()
        if self._atlas:
            nodes = self._atlas.nodes(notes)
        else:
            nodes = read_nodes(self.folder / section.nodes, notes) if section.nodes else None
        if nodes is not None and section.drop:
            nodes = without_dropped_nodes(nodes, section.drop)
        keys = {"variable", "task", "values", "edge_order", "rows", "directions", "drop"}
        return FileLayout(
            is_series=not section.connectomes,
            nodes=nodes,
            atlas=self._atlas.called if self._atlas else None,
            ids=self._id_order(),
            id_column=self.file.participants.id,
            known_ids=list(self.participants.ids),
            trained=self.trained if isinstance(self.trained, EdgeSpace) else None,
            zeros_are_missing=self._zeros_are_missing,
            notes=notes,
            methods=self._origin_of_nodes(),
            **section.model_dump(include=keys),
        )

    @cached_property
    def _files(self) -> dict[str, list[Path]]:
        """Each person's files, or datasets of an HDF5 file. Other stacks have neither."""
        if "{id}" in self.section.pattern:
            return find_files(self.folder, self.section.pattern, self.participants.ids)
        path = self.folder / self.section.pattern
        is_hdf5 = Path(self.section.pattern).suffix.lower() in HDF5_SUFFIXES
        return datasets_by_person(path, self._layout) if is_hdf5 else {}

    def _mask(self) -> Masking | None:
        mask = self.section.mask
        if self._atlas:
            labels = mask.labels if isinstance(mask, MaskSection) else None
            return partial(masks.in_regions, self._atlas, labels or ())
        if isinstance(mask, MaskSection):
            return partial(masks.in_spheres, mask.spheres or (), mask.radius or 0)
        if mask:
            return partial(masks.in_image, self.folder / mask)
        return partial(masks.in_model, self.trained) if isinstance(self.trained, MapSpace) else None

    def _numbers(self, person: str) -> list[Numbers]:
        if atlas := self._bold_atlas:
            runs, cache = self._runs(person), self.folder / self.file.cache
            return [bold.region_series(run, atlas, self._processing, cache) for run in runs]
        stated = bool(self.section.runs)
        files = runs_of(person, self._files[person], stated=stated)
        return [run for file in files for run in read_runs(file, self._layout, average_runs=stated)]

    def _map(self, person: str) -> Map:
        if self.section.bold:
            return bold.t_map(self._runs(person), self._processing, self.folder / self.file.cache)
        return read_map(only_file(person, self._files[person]), self.section.volume)

    @property
    def _processing(self) -> bold.Processing:
        keys = {each.name for each in fields(bold.Processing)}
        return bold.Processing(**self.section.model_dump(include=keys))

    def _runs(self, person: str) -> list[bold.BoldRun]:
        """Pair a person's BOLD files with their confounds and events, in order of name."""
        images = runs_of(person, self._files[person], stated=bool(self.section.runs))
        columns = [self._paired_files(person, images, key) for key in ("confounds", "events")]
        return [bold.BoldRun(*run) for run in zip(images, *columns, strict=True)]

    def _paired_files(self, person: str, images: list[Path], key: str) -> list[Path | None]:
        pattern = getattr(self.section, key)
        if pattern is None or "{id}" not in pattern:
            return [pattern and self.folder / pattern] * len(images)
        if key not in self._companions:
            found = find_files(self.folder, pattern, self.participants.ids)
            pairs = match(self._files, found, f"the files of '{key}'")
            self._companions[key] = {ours: found[theirs] for ours, theirs in pairs.items()}
        files = self._companions[key].get(person, [])
        if len(files) != len(images) or not all(map(_same_run, files, images)):
            raise InputError(
                f"For {person}, '{key}' matches {listed(files) or 'no file'}, which does not pair "
                f"with the BOLD: {listed(images)}."
            )
        return list(files)

    def _id_order(self) -> list[str] | None:
        given = self.section.ids
        if given == "table":
            return self.participants.first_table_ids
        if not isinstance(given, str):
            return None if given is None else list(map(str, given))
        return read_id_order(self.folder / given, self.file.participants.id)


def _same_run(one: Path, other: Path) -> bool:
    """Tell whether two names agree on every BIDS entity of a run that both have."""
    first, second = (
        dict(re.findall(r"_(ses|task|dir|run)-0*([A-Za-z0-9]+)", path.name))
        for path in (one, other)
    )
    return all(first[entity] == second[entity] for entity in first.keys() & second.keys())


def _study_columns(file: StudyFile) -> tuple[list[str], list[str]]:
    """Return the outcomes and the covariates, which a table of brain measures should not hold."""
    people, outcomes = file.participants, []
    covariates = [*people.confounds, *people.predictors, people.site, people.group]
    covariates += [*file.analysis.subgroups, file.analysis.permute_within]
    for keys in file.outcome_keys:
        outcomes += [keys["measure"], keys["after"], *(keys["latent"] or ()), *keys["auxiliary"]]
        covariates += [keys["arm"], keys["before"]]
    return [*filter(None, outcomes)], [*filter(None, covariates)]
