from contextlib import closing

import pytest

from prognome.errors import InputError
from prognome.storage.manifest import Identity
from prognome.storage.result_folder import ResultFolder
from prognome.storage.writers import text_file


def write(path, files):
    with closing(ResultFolder(path, Identity("study", {}), [], overwrite=False)) as folder:
        folder.write(files)


def contents(path):
    return {file.name: file.read_bytes() for file in path.iterdir() if "sqlite" not in file.name}


def test_a_failed_write_leaves_the_earlier_results_and_nothing_else(tmp_path):
    def fill_the_disk(path):
        path.write_text("half")
        raise OSError("No space left on device")

    write(tmp_path, {"a.tsv": text_file("old"), "stale.tsv": text_file("old")})
    before = contents(tmp_path)
    with pytest.raises(InputError, match="No space left"):
        write(tmp_path, {"a.tsv": text_file("new"), "b": fill_the_disk, "c": text_file("new")})
    assert contents(tmp_path) == before


def test_what_a_killed_run_left_is_removed(tmp_path):
    (tmp_path / ".partial-0a1b2c3d-scores.tsv").write_text("half")
    write(tmp_path, {"scores.tsv": text_file("a"), "site-scores.tsv": text_file("b")})
    assert set(contents(tmp_path)) == {"run.json", "scores.tsv", "site-scores.tsv"}
