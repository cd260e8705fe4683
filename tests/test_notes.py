"""The notes in the source and their templates fit each other, so none fails when it is needed."""

import ast
import copy
import pickle
import tomllib
from collections import Counter
from pathlib import Path

from jinja2.meta import find_undeclared_variables

import prognome
from prognome.text.notes import JINJA, Note, catalogue, codes

SOURCE = Path(prognome.__file__).parent
NODES = [
    node for path in SOURCE.rglob("*.py") for node in ast.walk(ast.parse(path.read_text("utf-8")))
]


def named(node):
    """The codes that a call's first argument can be, as far as they are written out."""
    if isinstance(node, ast.IfExp):
        return [*named(node.body), *named(node.orelse)]
    return [node.value] if isinstance(node, ast.Constant) else []


def test_every_note_is_given_the_values_that_its_template_needs():
    calls = [n for n in NODES if isinstance(n, ast.Call) and getattr(n.func, "id", "") == "Note"]
    assert calls
    for call in calls:
        given = {keyword.arg for keyword in call.keywords}
        for code in named(call.args[0]):
            needed = find_undeclared_variables(JINJA.parse(catalogue()[code]))
            assert needed <= given or None in given, code


def test_every_template_is_used_and_compiles():
    written = {node.value for node in NODES if isinstance(node, ast.Constant)}
    assert set(catalogue()) - written == set()
    assert all(map(JINJA.from_string, catalogue().values()))


def test_no_code_is_in_two_files():
    tables = (tomllib.loads(path.read_text("utf-8")) for path in SOURCE.glob("text/*.toml"))
    assert max(Counter(code for table in tables for code in table).values()) == 1


def test_a_note_keeps_its_codes_when_it_is_joined_or_copied():
    note = Note.of(Note("few_permutations", distinct=4), "A user's {{ text }}.")
    for each in (note, copy.deepcopy(note), pickle.loads(pickle.dumps(note))):
        assert (each, codes([each])) == (str(note), ["few_permutations"])
    assert note.endswith("0.25. A user's {{ text }}.")
