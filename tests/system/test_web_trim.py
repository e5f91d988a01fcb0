"""The HTML report's switches give what --from, --skip and --own give."""
from pathlib import Path

import pytest

from profiles import FORMAT_1, write_pprof
from support import memscope

pytest_plugins = ["web_browser"]

STACKS = [(["main", "load", "xmalloc"], 1, 400), (["main", "load", "parse2", "load", "f"], 1, 200),
          (["main", "save", "xmalloc"], 1, 100), (["xmalloc"], 1, 50)]


def drawn(browser):
    """Each frame of the flame graph, as its path and its share of the width."""
    boxes = browser.each("#flame div", "[e.ariaLabel, +e.ariaLevel, parseFloat(e.style.left), "
                                       "parseFloat(e.style.width) + 1]")
    return {";".join(name for name, level, left, width in boxes
                     if 1 < level <= box[1] and left <= box[2] + 1 < left + width):
            box[3] / boxes[0][3] for box in boxes[1:]}


def wanted(profile, *options):
    memscope("export", profile, "folded", "folded", *options)
    stacks = [line.rsplit(" ", 1) for line in Path("folded").read_text().splitlines()]
    whole, shares = sum(int(size) for _, size in stacks), {}
    for names, size in stacks:
        for depth in range(names.count(";") + 1):
            path = ";".join(names.split(";")[:depth + 1])
            shares[path] = shares.get(path, 0) + int(size) / whole
    return pytest.approx(shares, abs=0.002)


@pytest.mark.parametrize("switches", [{"from": "load"}, {"skip": "^xmalloc$|[[:digit:]]"},
                                      {"from": "\\<(load|save)", "skip": "load"}], ids=str)
def test_from_and_skip(browser, switches):
    options = [f"--{name}={value}" for name, value in switches.items()]
    write_pprof("profile", STACKS)
    browser.export("profile", "html")
    whole, trimmed = drawn(browser), wanted("profile", *options)
    for name, value in switches.items():
        browser.paste(value, f"#{name}")
    assert drawn(browser) == trimmed
    totals = browser.each("#measures b")
    browser.export("profile", "html", *options)
    assert drawn(browser) == trimmed and browser.each("#measures b") == totals
    browser.driver.get(browser.driver.current_url + "#from=&skip=")
    assert drawn(browser) == whole


def test_own_keeps_the_place(page):
    page.click("#own")
    assert drawn(page) == wanted(FORMAT_1, "--own") and "_start" not in page.frames()
    page.click_frame("open_accounts")
    page.click("#own")
    assert page.selected == "open_accounts" and page.frames()["_start"] == page.frames()["all"]
    assert "read_statements" not in page.frames()


def test_the_callers_follow_the_switches(browser):
    write_pprof("profile", STACKS)
    browser.export("profile", "html")
    browser.click("#tab-caller")
    browser.paste("xmalloc", "#skip")
    assert [row[:2] for row in browser.rows("#table tbody")] == [
        ["load", "400"], ["f", "200"], ["save", "100"], ["[skipped]", "50"]]
