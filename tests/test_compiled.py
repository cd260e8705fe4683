import importlib
import os
import subprocess
import sys

import pytest

from prognome.compiled import _digest

FILES = {
    "__init__": "",
    "constants": "STEP = 1\n",
    "unrelated": "NAME = 'a'\n",
    "inner": """from prognome.compiled import kernel
from . import constants

@kernel
def step(x):
    return x + constants.STEP
""",
    "outer": """from prognome.compiled import kernel
from scratch.inner import step

@kernel
def doubled(x):
    return 2 * step(x)
""",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # Python's cache misses quick edits
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "scratch").mkdir()
    for name, text in FILES.items():
        (tmp_path / "scratch" / f"{name}.py").write_text(text)
    return tmp_path / "scratch"


def run_afresh():
    """Return the outer kernel's result, and whether it came from the cache."""
    doubled = importlib.import_module("scratch.outer").doubled
    result = doubled(10), bool(doubled.stats.cache_hits)
    for name in [name for name in sys.modules if name.partition(".")[0] == "scratch"]:
        del sys.modules[name]
    _digest.cache_clear()
    return result


def test_an_edit_to_anything_that_a_kernel_reads_compiles_it_again(package):
    def edit(name, old, new):
        (package / f"{name}.py").write_text(FILES[name].replace(old, new))

    assert run_afresh() == (22, False)
    cache_files = set(package.parent.rglob("*.nb?"))
    edit("unrelated", "a", "b")
    assert run_afresh() == (22, True)
    edit("constants", "1", "2")
    assert run_afresh() == (24, False)
    edit("inner", "x +", "x -")
    assert run_afresh() == (16, False)
    edit("outer", "@kernel", "\n\n@kernel")
    assert run_afresh() == (16, False)
    assert run_afresh() == (16, True)
    assert set(package.parent.rglob("*.nb?")) == cache_files


def test_a_cache_that_names_a_type_which_has_gone_is_replaced(package):
    source = """from typing import NamedTuple
from prognome.compiled import kernel

class Pair(NamedTuple):
    left: int
    right: int

@kernel
def total(pair):
    return pair.left + pair.right

print(total(Pair(1, 2)))
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(package.parent / "cache")}
    for name in ("Pair", "Couple"):
        (package / "pairs.py").write_text(source.replace("Pair", name))
        command = [sys.executable, "-B", "-c", "import scratch.pairs"]
        assert subprocess.check_output(command, cwd=package.parent, env=environment) == b"3\n"
