"""The HTML report keeps the user's place, and its search leads to the matches."""
import pytest
from selenium.webdriver import Keys

from profiles import write_pprof
from web_browser import share

pytest_plugins = ["web_browser"]


def test_the_zoom_and_the_selection_outlast_every_switch(page):
    page.click_frame("open_accounts")
    for switches in (["#unit-blocks"], ["#measure-2"], ["#kind-mmap", "#kind-heap"], ["#invert"],
                     ["#invert"], ["#sizes"], ["#tab-caller", "#tab-up", "#tab-flame"]):
        page.click(*switches)
        assert page.selected == "open_accounts", switches
        assert page.frames()["open_accounts"] == share(1, 1), switches
    before = page.frames()
    page.driver.refresh()
    assert page.frames() == before and page.selected == "open_accounts"


@pytest.mark.parametrize("tab", ["down", "up"])
def test_open_rows_outlast_every_switch(page, tab):
    def rows():
        return sorted(page.each(f"#{tab} .function-name")), page.selected

    page.click(f"#tab-{tab}")
    first = rows()
    page.click(f"#{tab}-2", f"#{tab}-3 .twist")
    wanted = rows()
    assert wanted[0] != first[0] and wanted[1] != "all"
    for switches in (["#unit-blocks"], ["#kind-mmap", "#kind-heap"], ["#measure-2", "#measure-0"],
                     ["#tab-flame", f"#tab-{tab}"]):
        page.click(*switches)
        assert rows() == wanted, switches
    page.resize(1390)
    assert rows() == wanted
    page.driver.refresh()
    assert rows() == wanted
    page.press(Keys.ESCAPE)
    assert rows() == first


def test_back_undoes_each_step_and_a_link_leads_to_it(page):
    page.click_frame("open_accounts")
    link = page.driver.current_url
    page.click("#tab-caller", "#sort-hit")
    page.press("/", "borrow")
    assert page.column("Allocations") == ["54"]
    page.driver.back()
    assert page.column("Allocations") == ["101", "54", "10"]
    page.driver.back()
    assert page.column("Allocations") == ["10", "101", "54"]
    page.driver.get("about:blank")
    page.driver.get(link)
    assert page.frames()["open_accounts"] == share(1, 1)
    page.driver.get(link.split("#")[0] + "#tab=constructor&kind=x&measure=y&zoom=%25*z&select=-.")
    assert page.frames()["open_accounts"] == share(2424, 24424)


@pytest.mark.parametrize("focus", ["#search", "#theme", "#unit-bytes", "#details h2"])
def test_escape_resets_wherever_the_focus_is(page, focus):
    page.click_frame("open_accounts")
    page.press("/", "day")
    page.click(focus)
    page.press(Keys.ESCAPE)
    assert "read_statements" in page.frames() and page.each(".match") == []


def test_no_button_drops_the_focus(browser):
    write_pprof("many", [(["main", f"f{n}"], 1, 1) for n in range(700)])
    browser.export("many", "html")
    browser.click_frame("main")
    for clicks, focus in [(["#reset"], "reset"), (["#tab-caller", "#sort-net"], "sort-net"),
                          (["#more"], "more"), (["#more"], "table")]:
        browser.click(*clicks)
        assert browser.driver.switch_to.active_element.get_attribute("id") == focus


@pytest.mark.parametrize("tab", ["flame", "down", "up"])
def test_a_search_leads_to_each_narrow_match(browser, tab):
    tower = [f"level{n}" for n in range(80)]
    write_pprof("narrow", [(["main", "wide"], 1, 10**6), (["main", "needle_b", "b"], 1, 20),
                           (["main", *tower, "needle_a", "a"], 1, 30)])
    browser.resize(900)
    browser.export("narrow", "html")
    browser.click(f"#tab-{tab}")
    browser.press("/", "needle")
    if tab == "flame":
        assert browser.each(".lead") == ["main"]
    else:
        assert browser.each("mark") == ["needle_a", "needle_b"]
    for name, number in ("needle_a", 1), ("needle_b", 2), ("needle_a", 1):
        browser.press(Keys.ENTER)
        assert browser.selected == name and f"{number} of 2" in browser.find("#found").text
        assert browser.is_in_view(f"#{tab} [aria-selected=true]") and browser.is_in_view("#search")


def test_a_name_pasted_from_the_callers_finds_its_function(browser):
    pasted = {
        "load ": "load",
        "load+0x1f\t1,024\t3": "load",
        "Pool<int>::grow(unsigned long, char const*) const+0x60": "Pool<int>::grow",
        "Pool<…>::shrink(…)+0x6 pool.h:3": "Pool<long int>::shrink",
        "Node* Tree<unsigned long>::add<int>(int&&)+0x2": "Tree<long unsigned int>::add<int>",
        "(anonymous namespace)::Job::operator()(int)+0x9": "(anonymous namespace)::Job::operator()",
        "libz.so.1+0x1234": "libz.so.1+0x1200",
    }
    others = ["Pool<char>::grow", "libz.so.1+0x1000", "libz.so.1+0x1300"]
    write_pprof("names", [(["main", name], 1, 100) for name in {*pasted.values(), *others}])
    browser.export("names", "html")
    for text, name in pasted.items():
        browser.paste(text)
        assert browser.each("#flame .match", "e.ariaLabel") == [name], text
