"""Families and claims own their behaviour, and sentences are never read. Imports are linted."""

import ast
import re
from pathlib import Path

import pytest

import prognome

SOURCE = Path(prognome.__file__).parent
FAMILIES = {"Number", "Binary", "Categorical", "Survival"}
TARGETS = {"MeasureTarget", "ChangeTarget", "LatentTarget", "ClassTarget"}
TARGETS |= {"MulticlassTarget", "SurvivalTarget"}
# Old formats are read as they were. Plans and simulations make up outcomes of a given kind.
OF_A_FAMILY = r"families/|targets/|storage/old/"
MAKES_TARGETS = r"simulation/|claims/prognosis/second_looks"
# A claim's own files, and those that read a study's settings or choose its claim.
OF_A_CLAIM = r".*(benefit|trial|arms)|engine/design|study/(load|identities)|claims/evaluate"


def asks_family(node):
    match node:
        case ast.Name(id=name) if name in FAMILIES:
            return True
        case ast.Attribute(attr="is_class" | "are_probabilities") | ast.arg(arg="is_class"):
            return True
        case ast.Attribute(attr="kind", value=value):
            return ast.unparse(value).endswith(("target", "outcome", "family"))
    return False


def asks_target(node):
    is_test = isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance"
    return is_test and bool(TARGETS & set(re.findall(r"\w+", ast.unparse(node.args[1]))))


def asks_claim(node):
    """Anything that branches on a trial, its arm or a claim's kind."""
    match node:
        case ast.If(test=test) | ast.IfExp(test=test):
            tests = [test]
        case ast.comprehension(ifs=tests) | ast.BoolOp(values=tests):
            pass
        case _:
            return False
    asked = r"\.trial\b|design\.arm\b|claim\.(kind|name)\b|isinstance\(.*\b(Benefit|Prognosis)\b"
    return any(re.search(asked, ast.unparse(test)) for test in tests)


def reads_a_sentence(node):
    """A search in something that is called a note, a warning, a remark, a headline or a role."""
    match node:
        case ast.Call(func=ast.Attribute(attr="startswith" | "endswith" | "contains", value=text)):
            pass
        case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[text]):
            pass
        case _:
            return False
    sentence = r"(^|[._])(note|warning|remark|headline|flag|role)(\.str)?$|\['role'\]"
    return bool(re.search(sentence, ast.unparse(text)))


RULES = {
    asks_family: (OF_A_FAMILY, "if target.is_class: pass"),
    asks_target: (f"{OF_A_FAMILY}|{MAKES_TARGETS}", "isinstance(target, ClassTarget)"),
    asks_claim: (f"{OF_A_CLAIM}|storage/old/", "name = 'a' if result.trial else 'b'"),
    reads_a_sentence: ("storage/old/", "warning.startswith('These seem')"),
}


@pytest.mark.parametrize("breaks", RULES, ids=lambda rule: rule.__name__)
def test_only_the_owner_asks(breaks):
    owners, example = RULES[breaks]
    assert any(map(breaks, ast.walk(ast.parse(example)))), "the rule must be able to fail"
    found = [
        f"{name}: {ast.unparse(node).splitlines()[0]}"
        for path in sorted(SOURCE.rglob("*.py"))
        if not re.match(owners, name := path.relative_to(SOURCE).as_posix())
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if breaks(node)
    ]
    assert not found, "\n".join(found)
