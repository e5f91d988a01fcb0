"""The SVG flame graph, as a file and in headless Chromium."""
from xml.etree import ElementTree

import pytest
from selenium.webdriver import Keys

from profiles import FORMAT_1, write_pprof
from support import memscope
from web_browser import share, write_diff

pytest_plugins = ["web_browser"]


def svg_frames(path):
    """Each frame's tooltip, rectangle and class, by its name."""
    groups = ElementTree.parse(path).iterfind(".//*[@data-box]")
    return {g[0].text.split("\n")[0]: (g[0].text, g[1].attrib, g.get("class")) for g in groups}


def test_svg_has_tooltips_and_sizes_on_top():
    memscope("export", FORMAT_1, "svg", "out.svg", "--sizes")
    frames = svg_frames("out.svg")
    tooltip, function, _ = frames["read_statements"]
    _, size, size_class = frames["[3 x 5000 B]"]
    assert "22,000 B (21.5 KiB) in 10 blocks, 90.08%" in tooltip
    assert size_class == "size" and size["rx"] != function["rx"]
    assert int(size["y"]) < int(function["y"]) and size["x"] == function["x"]
    assert float(size["width"]) / float(function["width"]) == share(15, 22)


def test_svg_colours_a_diff():
    frames = svg_frames(write_diff("svg"))
    (red, _, blue), (other_red, _, other_blue) = (bytes.fromhex(frames[name][1]["fill"][1:])
                                                  for name in ("grows", "shrinks"))
    assert red > blue and other_red < other_blue
    assert "-100 B in -1 block, -25.00%" in frames["shrinks"][0] and "stays" not in frames


def test_svg_zooms_and_searches(browser):
    def widths():
        return dict(browser.each("#frames g:not(.hidden)", "[e.firstChild.textContent.split('\\n')"
                                 "[0], e.children[1].getAttribute('width')]"))

    browser.export(FORMAT_1, "svg")
    browser.press("/", "day|open ")
    assert browser.each(".status") == ["Matched: 100.00%"] and len(browser.each(".match")) == 2
    browser.click("#frames g:last-child")
    assert widths()["open_accounts"] == widths()["all"] and "read_statements" not in widths()
    browser.press(Keys.ESCAPE)
    assert "read_statements" in widths() and browser.each(".match") == []


@pytest.mark.parametrize("padding, several", [(0, "20.00%"), (700, "at least 10.00%")],
                         ids=["whole", "names too long to fit"])
def test_svg_search_counts_frames_that_are_not_drawn(browser, padding, several):
    write_pprof("many", [(["main", f"caller_{n}{'x' * padding}", f"leaf_{n % 10}", "leaf_0<&>"][
        :3 + (n % 20 == 1)], 1, 64) for n in range(10000)])
    browser.export("many", "svg", "--min-percent=1")
    browser.press("/", "^leaf_1|^leaf_2|<&>")
    assert browser.each(".status") == [f"Matched: {several}, too narrow to draw"]
    assert browser.each(".match") == [] and browser.each(".lead text") == ["main"] * (not padding)


def test_a_deep_svg_opens_on_its_root_and_leads_to_a_match(browser):
    tower = [f"level{n}" for n in range(200)]
    write_pprof("deep", [(["main", *tower[:60]], 1, 10**6), (["main", *tower, "needle"], 1, 10)])
    browser.resize(900)
    browser.export("deep", "svg")
    assert int(ElementTree.parse("out.svg").getroot().get("height")) < 1300
    assert browser.is_in_view("#frames g")
    browser.press("/", "needle", Keys.ENTER)
    browser.settle()
    assert all(map(browser.is_in_view, (".match", "input", ".status")))
    browser.driver.refresh()
    assert browser.each(".match text") == ["needle"]
    browser.click("button")
    assert browser.each(".match text") == [""] and browser.each("button:focus") == ["Reset zoom"]
    browser.driver.back()
    assert browser.each(".match text") == ["needle"]
