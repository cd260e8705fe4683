"""Make the manual's pictures, all of simulated data. It needs Chromium.

Run ``./dev demo``, and then ``./dev python docs/make_pictures.py`` in the same folder.
"""

import io
import re
import shlex
import shutil
import sys
from pathlib import Path

from PIL import Image, ImageOps
from playwright.sync_api import Page, sync_playwright

from prognome.cli import main

DOCS, DEMO = Path(__file__).resolve().parent, Path("prognome-demo").resolve()
FIRST_SCREEN = "main"
BELOW_FIRST_SCREEN = "main > :is(section, details, h2, .hint, footer) { display: none }"
# Each picture's page in the demo's folder, and the part of that page.
PICTURES = {
    "report": ("cognition/results/report.html", FIRST_SCREEN),
    "accuracy": ("cognition/results/report.html", "section:has(h2:text-is('Accuracy'))"),
    "brain": ("cognition/results/report.html", "section:has(h2:text-is('Where in the brain'))"),
    "missing-scores": ("cognition/results/report-figures/missing-scores.svg", "svg"),
    "figure-1": ("cognition/results/report-figures/figure-1.svg", "svg"),
    "simulation": ("hidden/report.html", FIRST_SCREEN),
    "outcomes": ("paper/report.html", FIRST_SCREEN),
    "lesions": ("paper/report.html", "details:has(summary:has-text('virtual lesions')) figure"),
    "treatment": ("treatment/results/report.html", FIRST_SCREEN),
    "plan": ("plan/report.html", FIRST_SCREEN),
    "trial": ("trial/results/report.html", FIRST_SCREEN),
    "patient": ("patient/patient-sub-121.html", "body"),
}


def follow_tutorials() -> None:
    """Run the tutorials' commands that write into the demo's folder."""
    paper = (DOCS / "tutorials" / "connectome-paper.md").read_text(encoding="utf-8")
    study = re.findall(r"```toml\n(.*?)```", paper, re.DOTALL)[0]
    (DEMO / "cognition" / "paper.toml").write_text(study, encoding="utf-8")
    for tutorial in sorted((DOCS / "tutorials").glob("*.md")):
        text = tutorial.read_text(encoding="utf-8")
        for command in re.findall(r"^prognome (.*--out prognome-demo/.*)", text, re.MULTILINE):
            if status := main([*shlex.split(command), "--overwrite"]):
                sys.exit(status)


def screenshot(page: Page, file: str, part: str) -> Image.Image:
    """Return a framed part of a page, in 256 colours to keep the repository small."""
    page.goto((DEMO / file).as_uri())
    element = page.locator(part).first
    element.evaluate("element => element.closest('details')?.setAttribute('open', '')")
    picture = element.screenshot(style=BELOW_FIRST_SCREEN if part == FIRST_SCREEN else None)
    framed = ImageOps.expand(Image.open(io.BytesIO(picture)).convert("RGB"), 16, "white")
    return ImageOps.expand(framed, 1, "lightgrey").quantize(256, Image.Quantize.MAXCOVERAGE)


if __name__ == "__main__":
    if not DEMO.is_dir():
        sys.exit("There is no folder prognome-demo here. Run ./dev demo first.")
    follow_tutorials()
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("google-chrome")
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": 1280, "height": 800}, device_scale_factor=1.25)
        for name, (file, part) in PICTURES.items():
            screenshot(page, file, part).save(DOCS / "pictures" / f"{name}.png", optimize=True)
