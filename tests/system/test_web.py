"""The SVG flame graph and the HTML report, in headless Chromium."""
import os
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from profiles import FORMAT_1, HOSTILE_NAMES, write_pprof
from support import memscope, script


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        # Chromium's sandbox does not start for root. No host name resolves, so nothing is fetched.
        for flag in ("--headless=new", "--no-sandbox", "--disable-dev-shm-usage", "--disable-gpu",
                     "--window-size=1400,1400", "--host-resolver-rules=MAP * ~NOTFOUND"):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)

    def open(self, path):
        self.driver.get(Path(path).resolve().as_uri())

    def export(self, profile, form, *options):
        memscope("export", profile, form, f"out.{form}", *options)
        self.open(f"out.{form}")

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def click(self, *selectors):
        for selector in selectors:
            self.find(selector).click()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def each(self, selector, expression="e.textContent"):
        return self.driver.execute_script(
            f"return Array.from(document.querySelectorAll(arguments[0]), e => {expression})",
            selector)

    def rows(self, selector):
        return self.each(f"{selector} tr", "Array.from(e.cells, cell => cell.textContent)")

    def frames(self):
        """The flame graph's names, each with its share of the width."""
        return dict(self.each("#flame div", "[e.ariaLabel, (e.offsetWidth + 1) / "
                                            "e.parentNode.clientWidth]"))

    def click_frame(self, name):
        self.click(f'#flame [aria-label="{name}"]')

    selected = property(lambda self: self.find("#details h2").text)


@pytest.fixture(scope="module")
def chromium():
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def browser(chromium):
    yield chromium
    assert chromium.driver.get_log("browser") == []


@pytest.fixture
def page(browser):
    browser.export(FORMAT_1, "html")
    return browser


def share(part, whole):
    return pytest.approx(part / whole, abs=0.005)


def write_diff(form):
    write_pprof("before", [(["main", "grows"], 1, 100), (["main", "shrinks"], 3, 300),
                           (["main", "stays"], 1, 900)])
    write_pprof("after", [(["main", "grows"], 4, 400), (["main", "shrinks"], 2, 200),
                          (["main", "stays"], 1, 900)])
    script(["diff before after", f"export {form} diff.{form}"])
    return f"diff.{form}"


def test_the_summary_and_the_timeline(page):
    assert "ledger" in page.find("h1").text
    assert page.each("#measures :not([hidden]) b") == ["23.9 KiB", "121.5 KiB", "124.8 KiB", "54"]
    assert page.each("#timeline text.mark") == ["opened"]
    assert page.each("#timeline text.peak")[0].startswith("peak 121.5 KiB at ")
    assert page.each("#warnings li") == []


def test_a_warning_is_shown_in_both(browser):
    write_pprof("sampled", [(["main"], 1, 100)], period=4096)
    browser.export("sampled", "html")
    assert "sampled once per 4 KiB" in browser.find("#warnings").text
    browser.export("sampled", "svg")
    assert "sampled once per 4 KiB" in browser.each(".warning")[0]


def test_one_block_is_not_a_plural(browser):
    write_pprof("one", [(["main"], 1, 100, 1)],
                types=["inuse_objects/count", "inuse_space/bytes", "temporary_objects/count"])
    browser.export("one", "html")
    assert browser.each("#measures :not([hidden]) .quiet") == ["1 block", "block"]
    browser.click("#tab-caller")
    browser.press("/", "main")
    assert browser.find("#found").text == "Rows: 1 of 1"


def test_metric_and_kind_switch(page):
    assert page.frames()["read_statements"] == share(22000, 24424)
    page.click("#unit-blocks")
    assert page.frames()["read_statements"] == share(10, 111)
    page.click("#measure-2", "#unit-bytes")
    assert page.frames()["borrow"] == share(100003, 124427)
    page.click("#kind-mmap")
    assert page.frames()["map_journal"] == share(1, 1)
    page.click("#measure-6")
    assert page.frames() == {} and "no temporary mmap blocks" in page.find("#note").text


def test_the_options_choose_what_is_shown_first(browser):
    browser.export(FORMAT_1, "html", "--metric=alloc-count", "--sizes", "--ignore=open_accounts")
    assert browser.frames()["[53 × 64 B]"] == share(53, 64)


def test_a_click_zooms_and_shows_the_details(page):
    page.click_frame("read_statements")
    assert page.frames()["read_statements"] == share(1, 1) and "open_accounts" not in page.frames()
    rows = page.rows("#details")
    for row in (["Live", "22,000", "10"], ["5000 B", "3 ×", "14.6 KiB"],
                ["1000 B", "7 ×", "6.8 KiB"], ["ledger.c:25", "10 ×", "21.5 KiB"]):
        assert row in rows
    page.click("#reset")
    ActionChains(page.driver).move_to_element(page.find('[aria-label="open_accounts"]')).perform()
    assert "2,424 B in 101 blocks, 9.92%" in page.find("#tooltip").text


def test_search_and_inversion(page):
    page.press("/", "^OPEN_|nothing")
    assert page.each("#flame .match", "e.ariaLabel") == ["open_accounts"]
    assert page.find("#found").text == "9.92% matched"
    page.click("#invert")
    assert page.each('#flame [aria-level="2"]', "e.ariaLabel") == ["read_statements",
                                                                   "open_accounts"]
    page.click("#tab-down")
    assert page.rows("#down tbody")[0][:3] == ["9.92%", "2.4 KiB", "101"]


def test_the_keyboard_reaches_everything(page):
    page.press(Keys.TAB * 3, Keys.ARROW_RIGHT)
    assert "borrow" in page.frames()
    page.press(Keys.ARROW_LEFT, Keys.TAB * 7, Keys.ARROW_DOWN * 20)
    assert page.selected == "read_statements"
    page.press(Keys.ARROW_RIGHT, Keys.ENTER)
    assert page.frames()["open_accounts"] == share(1, 1)
    page.press(Keys.ESCAPE)
    assert page.frames()["open_accounts"] == share(2424, 24424)
    page.find("#tab-flame").send_keys(Keys.ARROW_RIGHT * 2)
    page.press(Keys.TAB * 5, Keys.END, Keys.ARROW_RIGHT, Keys.ARROW_DOWN)
    assert page.selected == "day" and ["Live", "2,424", "101"] in page.rows("#details")


def test_the_trees(page):
    page.click("#tab-down")
    assert ["90.08%", "21.5 KiB", "10", "21.5 KiB", "read_statementsledger"] in page.rows("#down")
    page.click("#tab-up")
    assert [row[0] for row in page.rows("#up tbody")] == ["100.00%", "90.08%", "9.92%"]
    page.click("#up-1")
    assert page.each("#up .function-name")[:3] == ["read_statements", "day", "main"]


def test_the_tables_sort(page):
    def column(title):
        return [row[page.rows("#table thead")[0].index(title)] for row in page.rows("#table tbody")]

    def sort_by(title):
        page.driver.find_element(By.XPATH, f"//th/button[.='{title}']").click()

    page.click("#tab-size")
    sort_by("Size")
    assert column("Size") == ["24 B", "64 B", "1000 B", "5000 B", "100003 B"]
    page.click("#tab-caller")
    sort_by("Allocations")
    assert column("Allocations") == ["101", "54", "10"]
    sort_by("Allocations")
    assert column("Allocations") == ["10", "54", "101"]
    page.click("#tab-lifetime")
    assert sum(map(int, column("Allocations"))) == 165
    page.click("#tab-type")
    assert ["account", "24", "101", "2,424"] in [row[:4] for row in page.rows("#table")]


def test_light_and_dark(page):
    def is_dark():
        colour = page.find("html").value_of_css_property("background-color")
        return int(re.search(r"\d+", colour)[0]) < 128

    for scheme in "dark", "light":
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        page.driver.refresh()
        assert is_dark() == (scheme == "dark")
    page.click("#theme")
    assert is_dark()


def test_a_diff_on_the_page(browser):
    browser.open(write_diff("html"))
    assert browser.frames() == {"all": share(1, 1), "main": share(1, 1), "grows": share(3, 4),
                                "shrinks": share(1, 4)}
    assert browser.each("#flame .shrank") == ["shrinks"]
    assert browser.each("#measures b")[0] == "+200 B"


def test_names_stay_text(browser):
    write_pprof("hostile", [(["main", name], 1, 100) for name in HOSTILE_NAMES])
    browser.export("hostile", "html")
    for name in HOSTILE_NAMES:
        assert name in browser.frames()
    for tab in "down", "up", "caller":
        browser.click(f"#tab-{tab}")
        assert browser.each("img, #content b, #page script") == []
    assert sorted(browser.each("#table td.text")) == sorted(HOSTILE_NAMES)
    browser.export("hostile", "svg")
    assert set(HOSTILE_NAMES) < set(browser.each("#frames title", "e.textContent.split('\\n')[0]"))
    assert len(browser.each("script, img, b")) == 1


def test_200000_stacks_fold_and_keep_their_totals(browser):
    def names(n):
        digits = [f"level{level}_{digit}" for level, digit in enumerate(f"{n:06}")]
        return ["main", *digits, *[f"inner_{n % 977}"] * 12, f"leaf_{n % 4}"]

    stacks = [(names(n), 1, 1024) for n in range(200000)]
    write_pprof("many", [*stacks, (["main", "lone"], 1, 10**7)])
    browser.export("many", "html")
    assert os.path.getsize("out.html") < 20e6 and "[folded]" in browser.find("#note").text
    assert ["Live", "214,800,000", "200,001"] in browser.rows("#details")
    browser.click_frame("level1_3")
    assert ["Live", "10,240,000", "10,000"] in browser.rows("#details")
    browser.press("/", "^inner_5$")
    assert browser.find("#found").text == f"{100 * 205 * 1024 / 214800000:.2f}% matched"
    browser.press("|^leaf_2")
    assert browser.find("#found").text == "23.84% to 23.93% matched"
    browser.click("#invert")
    browser.click_frame("leaf_2")
    assert ["Live", "51,200,000", "50,000"] in browser.rows("#details")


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
    browser.press("/", "day|open")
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
    assert browser.each(".status") == [f"Matched: {several}"] and browser.each(".match") == []


def test_the_side_panel_tells_a_type_from_its_wrapped_self(page):
    labels = page.driver.execute_script("""
        const parts = arguments[0].map((name) => ({name, bytes: 1, count: 1, value: 1}));
        return Array.from(makeParts("Types", parts, false)[1].rows, (r) => r.cells[0].textContent);
        """, ["Emp", "Emp in std::__detail::_Hash_node"])
    assert labels == ["Emp", "Emp in _Hash_node"]
