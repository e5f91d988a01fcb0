"""The HTML report's timeline, by owner, and its moments."""
import pytest

from support import build, folded, memscope
from web_browser import share

pytest_plugins = ["web_browser"]
pytestmark = pytest.mark.bpf


def test_the_timeline_is_stacked_and_a_click_shows_that_moment(browser):
    memscope("record", "--duration", "1500ms", "--output", "saved", "--", build("growing.c"))
    browser.export("saved", "html")
    assert browser.each("#owners div")[0] == "load_model"
    assert "remember" in browser.each("#owners div")
    at_end = browser.frames()

    browser.click("#timeline")
    when = browser.driver.current_url.split("when=")[1]
    memscope("export", "saved", "folded", "then", "--when", when + "s")
    then = {stack.frames[0]: stack.bytes for stack in folded("then")}
    for _ in "clicked", "reloaded":
        assert browser.find("#moment").text.startswith("Showing ")
        assert browser.frames()["load_model"] == share(8000009, sum(then.values()))
        assert browser.each("#measures b", "e.title")[0] == f"{sum(then.values()):,} B"
        browser.driver.refresh()

    browser.press("[")
    assert float(browser.driver.current_url.split("when=")[1]) < float(when)
    browser.click("#moment")
    assert browser.frames() == at_end and "when" not in browser.driver.current_url


def test_the_bands_stay_under_the_total_and_reach_a_peak_between_moments(browser):
    memscope("record", "--output", "saved", "--", build("spike.c"))
    browser.export("saved", "html")
    heights = "e.getAttribute('points').split(' ').map((point) => +point.split(',')[1])"
    [line], bands = (browser.each(f"#timeline {part}", heights) for part in (".line", ".owner"))
    assert browser.each("#owners div")[0] == "spike"
    assert min(bands[0]) == pytest.approx(min(line))
    for band in bands:
        assert all(top >= total - 1e-6 for top, total in zip(band, line))
