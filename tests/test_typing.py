import os
import re
import subprocess
import sys

from cohorts import ROOT

SCRIPT = """import prognome
prognome.RidgeCPM(threshold=0.01)
prognome.RidgCPM(nonsense=1)
prognome.RidgeCPM(nonsense=1)
prognome.MissForest(nonsense=1)
"""
# Reading NumPy's and pandas's types would take a minute.
SETTINGS = """[mypy]
follow_imports = silent
ignore_missing_imports = True
no_site_packages = True
"""


def test_mypy_refuses_a_mistyped_name_or_parameter(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "mypy.ini").write_text(SETTINGS)
    found = subprocess.run(
        [sys.executable, "-m", "mypy", "script.py"],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": str(ROOT / "src")},
        capture_output=True,
        text=True,
    )
    errors = re.findall(r"script.py:(\d+): error: .*\[(.*)\]", found.stdout)
    expected = [("3", "attr-defined"), ("4", "call-arg"), ("5", "call-arg")]
    assert errors == expected, found.stdout + found.stderr
