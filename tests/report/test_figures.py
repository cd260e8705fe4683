"""The scatter, the chords, the brains and Figure 1 show the result's own numbers."""

import re
from dataclasses import replace

import numpy as np
import pytest
import reports
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text

from prognome import EdgeSpace, InputError, VoxelSpace, plotting
from prognome.plotting.chords import Ring
from prognome.plotting.style import SIGN_COLOURS
from prognome.report.brain_section import brain
from prognome.report.evaluation_page import evaluation_page
from prognome.report.page import Details
from prognome.report.pictures import figure_1_section, overview
from prognome.results import strongest
from prognome.results.origin import Origin
from prognome.results.records import Importance


def drawn(plot, *arguments, size=(7, 4)):
    return plot(*arguments, ax=Figure(size).add_axes((0, 0, 1, 1)))


def with_finding(result, finding):
    return replace(result, verdict=replace(result.verdict, finding=finding))


def with_pattern(space, pattern, **frequencies):
    result = reports.measure()
    importance = {"RidgeCPM": Importance(frequencies, pattern, 0 * pattern, 0 * pattern, 0, 0)}
    return replace(result, importance=importance, setup=replace(result.setup, spaces={"a": space}))


def test_the_scatter_has_the_same_axes_for_every_model_and_the_reports_figures():
    result = reports.change()
    first, second = (drawn(plotting.plot_predictions, result, m) for m in result.setup.models)
    assert first.get_xlim() == first.get_ylim() == second.get_xlim() == second.get_ylim()
    assert first.get_xlabel().startswith("Observed after")
    assert re.fullmatch("Predicted after.*covariates.", first.get_ylabel(), re.DOTALL)
    x, y = second.collections[0].get_offsets().T
    ends, line = second.lines[0].get_data()
    assert line == pytest.approx(np.polyval(np.polyfit(x, y, 1), ends))
    scores = result.scores.query("model == 'svm'").set_index("metric").value
    assert second.texts[0].get_text().splitlines() == [
        f"R² = {scores.r2:.2f}",
        f"Added R² = {scores.r2_added:.2f}",
        f"r = {np.corrcoef(x, y)[0, 1]:.2f}",
        "n = 20",
    ]


def test_equal_rows_are_drawn_once_without_their_imputers():
    result = reports.measure()

    def names(scores):
        ax = drawn(plotting.plot_scores, replace(result, scores=scores))
        return [each.get_text() for each in ax.get_yticklabels()]

    assert names(result.scores) == ["RidgeCPM (pca)", "RidgeCPM (mean)", "Mean alone"]
    assert names(result.scores.assign(value=0.5, low=0.1, high=0.6)) == ["RidgeCPM", "Mean alone"]


def test_a_reference_model_below_chance_gets_no_curve():
    result = reports.classes()
    curve = result.roc.query("model == 'ridge-cpm'")
    roc = result.roc.loc[[*curve.index, *curve.index]].reset_index(drop=True)
    roc.loc[len(curve) :, "model"] = "site"
    roc.loc[len(curve) :, "sensitivity"] *= 0.3
    lines = drawn(plotting.plot_roc, replace(result, roc=roc)).lines
    assert len(lines[1].get_xdata()) == len(curve)
    assert (lines[2].get_label(), len(lines[2].get_xdata())) == ("Site alone, at chance", 0)


def test_each_sign_has_its_ring_and_chords_end_at_their_nodes():
    space = reports.measure().setup.spaces[reports.ODD]
    pattern = np.zeros(space.size)
    pattern[[3, 20, 40]] = 2, -1, -3
    ax = drawn(plotting.plot_chords, with_pattern(space, pattern))
    angles = Ring.of(space).angles[np.transpose(space.ends)]
    for chords, sign, edges, centre in zip(
        ax.collections[::2], strongest.SIGNS, ([3], [20, 40]), (0, 4), strict=True
    ):
        ends = np.array([path.vertices[[0, -1]] for path in chords.get_paths()])
        assert ends[..., 0] - centre == pytest.approx(np.sin(angles[edges]))
        assert ends[..., 1] == pytest.approx(np.cos(angles[edges]))
        assert to_hex(chords.get_edgecolor()[0]) == SIGN_COLOURS[sign]
    assert [text.get_text() for text in ax.get_legend().texts[::2]] == ["visual", "motor"]
    bare = drawn(plotting.plot_chords, with_pattern(EdgeSpace(12), pattern))
    assert bare.get_legend() is None
    assert {"1", "12", "Negative edges (2)"} <= {text.get_text() for text in bare.texts}


@pytest.mark.parametrize("step", [4.0, -4.0])
def test_a_voxel_is_drawn_at_its_place_however_the_map_is_stored(step):
    affine = np.diag([step, 4, 4, 1])
    affine[:3, 3] = -10 * step, -40, 0
    space = VoxelSpace(np.ones((21, 3, 3), bool), affine)
    pattern = (space.coordinates == [32, -36, 8]).all(axis=1).astype(float)
    result = with_pattern(space, pattern, selected=pattern)
    # The selection's last view is the one from above, to the right of the others.
    for plot, x_of_origin in ((plotting.plot_slices, 0), (plotting.plot_selection, 330)):
        image = drawn(plot, result, size=(7, 2)).images[-1]
        left, right, bottom, top = image.get_extent()
        row, column = (np.argwhere(image.get_array() > 0).mean(axis=0) + 0.5) / image.get_size()
        place = left + column * (right - left) - x_of_origin, bottom + row * (top - bottom)
        assert place == pytest.approx((32, -36), abs=1.01)


def test_the_brain_is_shown_once_and_only_for_a_supported_finding():
    result = reports.measure()
    assert [each.name.split("_")[-1] for each in overview(result)] == ["predictions", "glass-brain"]
    for finding, count in (("supported", 4), ("untested", 1), ("not supported", 0)):
        page = evaluation_page(with_finding(result, finding), Origin("title"))
        assert sum(each.name.startswith("task-") for each in page.pictures) == count
        assert len(page.overview) == (2 if finding == "supported" else 1)
    null = with_finding(result, "not supported")
    assert [type(part) for part in brain(null).parts] == [Details]
    assert "brain" not in plotting.figure_1_caption(null)


def test_figure_1_is_fit_for_a_journal():
    result = reports.measure()
    figure, files = plotting.figure_1(result), figure_1_section(result).parts[0].files("png")
    assert min(text.get_size() for text in figure.findobj(Text) if text.get_text()) >= 7
    assert re.findall(r"\((\w)\) ", files["figure-1.txt"].decode()) == list("abcde")
    assert re.findall(rb">(\w)</text>", files["figure-1.svg"]).count(b"c") == 1
    pdf = files["figure-1.pdf"]
    width, height = map(float, re.search(rb"/MediaBox \[ 0 0 (\S+) (\S+)", pdf).groups())
    assert width * 25.4 / 72 == pytest.approx(180)
    assert height * 25.4 / 72 < 247
    assert b"/FontFile2" in pdf
    assert not re.search(rb"/Type3|CreationDate|Producer|Creator", pdf)
    with pytest.raises(InputError, match="one outcome"):
        plotting.figure_1(reports.validation())
