"""What the HTML report shows, in headless Chromium."""
import os
import re
from pathlib import Path

from selenium.webdriver import Keys
from selenium.webdriver.common.by import By

from profiles import FORMAT_1, HOSTILE_NAMES, write_pprof
from scans import scan, working
from support import build, memscope, script
from web_browser import share, write_diff

pytest_plugins = ["web_browser"]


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
    page.hover('[aria-label="open_accounts"]')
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
    page.press(Keys.ARROW_LEFT, Keys.TAB * 11, Keys.ARROW_DOWN * 20)
    assert page.selected == "read_statements"
    page.press(Keys.ARROW_RIGHT, Keys.ENTER)
    assert page.frames()["open_accounts"] == share(1, 1)
    page.press(Keys.ESCAPE)
    assert page.frames()["open_accounts"] == share(2424, 24424)
    page.find("#tab-flame").send_keys(Keys.ARROW_RIGHT * 2)
    page.press(Keys.TAB * 8, Keys.END, Keys.ARROW_RIGHT, Keys.ARROW_DOWN)
    assert page.selected == "day" and ["Live", "2,424", "101"] in page.rows("#details")


def test_the_trees(page):
    page.click("#tab-down")
    assert ["90.08%", "21.5 KiB", "10", "21.5 KiB", "read_statementsledger"] in page.rows("#down")
    page.click("#tab-up")
    assert [row[0] for row in page.rows("#up tbody")] == ["100.00%", "90.08%", "9.92%"]
    page.click("#up-1")
    assert page.each("#up .function-name")[:3] == ["read_statements", "day", "main"]


def test_the_tables_sort(page):
    def sort_by(title):
        page.driver.find_element(By.XPATH, f"//th/button[.='{title}']").click()

    page.click("#tab-size")
    sort_by("Size")
    assert page.column("Size") == ["24 B", "64 B", "1000 B", "5000 B", "100003 B"]
    page.click("#tab-caller")
    sort_by("Allocations")
    assert page.column("Allocations") == ["101", "54", "10"]
    sort_by("Allocations")
    assert page.column("Allocations") == ["10", "54", "101"]
    page.click("#tab-lifetime")
    assert sum(map(int, page.column("Allocations"))) == 165
    page.click("#tab-type")
    assert ["account", "2,424", "101", "101", "24"] in [row[:5] for row in page.rows("#table")]


def test_light_and_dark(page):
    def is_dark():
        colour = page.find("html").value_of_css_property("background-color")
        return int(re.search(r"\d+", colour)[0]) < 128

    for scheme in "dark", "light":
        page.prefer(scheme)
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
    browser.press(Keys.ESCAPE)
    browser.paste("^leaf_", "#skip")
    assert "leaf_2" not in browser.frames()
    assert ["Live", "214,800,000", "200,001"] in browser.rows("#details")
    assert "switches cannot see into [folded]" in browser.find("#note").text
    browser.click("#invert")
    browser.click_frame("level1_3")
    for width, scheme in (1280, "dark"), (900, "light"), (700, "dark"):
        browser.prefer(scheme)
        browser.resize(width)
        assert browser.selected == "level1_3" and browser.is_in_view("#details h2")
        assert browser.each("html", "e.scrollWidth <= e.clientWidth") == [True]


def test_a_diff_opens_on_what_changed_and_sorts_by_its_size(browser):
    types = ["inuse_objects/count", "inuse_space/bytes", "peak_objects/count", "peak_space/bytes"]
    for name, peaks in ("before", (100, 9000, 50)), ("after", (400, 1000, 60)):
        write_pprof(name, [(["main", function], 1, 8, 1, peak)
                           for function, peak in zip(("grows", "shrinks", "creeps"), peaks)], types)
    script(["diff before after", "export html diff.html", "export svg diff.svg",
            "export html live.html --metric live"])
    browser.open("diff.html")
    assert browser.frames()["shrinks"] == share(8000, 8310)
    browser.click("#tab-caller")
    assert browser.column("Peak bytes") == ["-8,000", "+300", "+10"]
    browser.open("diff.svg")
    assert "at the peak: -7,690 B" in browser.each(".heading")[0]
    browser.open("live.html")
    assert browser.frames() == {}


def test_a_click_on_a_run_of_narrow_frames_zooms_to_them_all(browser):
    write_pprof("flat", [(["main", "wide"], 1, 10000),
                         *[(["main", f"f{n:04}"], 1, 1) for n in range(2000)]])
    browser.export("flat", "html")
    browser.click_frame("[2,000 smaller]")
    runs = browser.each("#flame .run", "parseInt(e.ariaLabel.slice(1))")
    assert sum(runs) == 2000 and "wide" not in browser.frames()
    browser.click("#flame .run")
    browser.driver.refresh()
    assert list(browser.frames())[2:] == [f"f{n:04}" for n in range(runs[0])]


def test_the_last_block_of_a_range_has_its_own_size(browser):
    memscope("export", FORMAT_1, "html", "out.html")
    text = Path("out.html").read_text()
    Path("out.html").write_text(text.replace('"[100003 B]"', '"[65537-131072 B]"'))
    browser.open("out.html")
    browser.click("#measure-2", "#sizes")
    assert "[1 × 100003 B]" in browser.frames()
    assert ["100003 B", "1 ×", "97.7 KiB"] in browser.rows("#details")


def test_a_scan_has_its_section(browser):
    scan(working(build("owners.c"), "owners"))
    browser.export("scan.pb.gz", "html")
    assert browser.find("#scan p").text.startswith("Cause: ")
    assert any(row[0].startswith("heap-used: ") for row in browser.rows("#scan"))
    assert browser.each(".holders > details > .holder .code")[:2] == ["[leaked]", "settings"]
    assert "103.3 KiB" in browser.each("#measures :not([hidden]) b")
