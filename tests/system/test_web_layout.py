"""Names and figures stay in view in the HTML report, however narrow the window."""
import pytest

from profiles import write_pprof
from support import memscope

pytest_plugins = ["web_browser"]


TYPES = [f"{metric}_{unit}" for metric in ("inuse", "peak", "alloc")
         for unit in ("objects/count", "space/bytes")]
PAIR = "std::pair<std::basic_string<char, std::char_traits<char>, std::allocator<char> >, {}>"
LONG = [f"store::Index<{PAIR.format(value)}, std::less<void> >::{function}"
        for value, function in [("Order", "insert_unique"), ("Order", "reserve"),
                                ("Invoice", "reserve")]]


@pytest.fixture
def report():
    calls = [f"step{n}" for n in range(120)]
    write_pprof("profile", [(["main", name], *[1234567, 36335616000] * 3) for name in LONG]
                + [(["main", *calls], *[1, 10**10] * 3)], TYPES)
    memscope("export", "profile", "html", "out.html")
    return "out.html"


def cut_cells(browser, table):
    return browser.each(f"{table} :is(td, th)", """
        (e.scrollWidth > e.clientWidth + 1 || e.getBoundingClientRect().right >
         document.getElementById("content").getBoundingClientRect().right) && e.textContent""")


@pytest.mark.parametrize("width, scheme", [(1280, "light"), (1280, "dark"), (900, "light"),
                                           (900, "dark"), (700, "light"), (700, "dark")])
def test_nothing_is_cut_or_far_away(browser, report, width, scheme):
    browser.resize(width)
    browser.prefer(scheme)
    browser.open(report)
    browser.click_frame("step2")
    assert browser.selected == "step2" and browser.is_in_view("#details h2")
    assert browser.is_in_view("#flame [aria-selected=true]")
    for tab, table, names in ("down", "#down", ".function-name"), ("caller", "#table", "td.text"):
        browser.click(f"#tab-{tab}")
        assert set(cut_cells(browser, table)) == {False}
        labels = [text for text in browser.each(f"{table} {names}") if "::" in text]
        assert len(set(labels)) == 3
        assert [sum(own in text for text in labels) for own in ("insert_uni", "reserve")] == [1, 2]
    assert browser.column("Peak bytes")[0] == "36,335,616,000"
    assert browser.each("html", "e.scrollWidth <= e.clientWidth") == [True]


def test_a_row_of_a_tree_has_a_tooltip(browser, report):
    browser.open(report)
    browser.click("#tab-up")
    browser.hover("#up-1")
    assert browser.each("#tooltip b")[0] in LONG


@pytest.mark.parametrize("name, room, label", [
    ("std::_Rb_tree_iterator<int> std::_Rb_tree<int, int>::_M_emplace<int>(int&&) const+0x1f", 30,
     "_M_emplace<…>+0x1f"),
    ("void (anonymous namespace)::Parser::parse<long>(char const*, long)+0x2a", 24,
     "Parser::parse<…>+0x2a"),
    ("store::Cache<int, long>::operator()(int) const", 12, "operator()"),
    ("<alloc::vec::Vec<T,A> as core::clone::Clone>::clone", 10, "clone"),
    ("store::Cache<int, long>::find cache.h:12", 30, "Cache<…>::find cache.h:12"),
    ("libclang-cpp.so.14+0x920e00", 16, "libcla…+0x920e00"),
])
def test_a_name_keeps_the_function(browser, report, name, room, label):
    browser.open(report)
    assert browser.driver.execute_script("return fitName(...arguments)", name, room) == label


def test_the_side_panel_tells_a_type_from_its_wrapped_self(page):
    labels = page.driver.execute_script("""
        const parts = arguments[0].map((name) => ({name, bytes: 1, count: 1, value: 1}));
        const cells = makeBreakdown("Types", parts, false)[0].querySelectorAll(".text");
        return Array.from(cells, (cell) => cell.textContent);
        """, ["Emp", "Emp in std::_Sp_counted_ptr_inplace_of_some_length"])
    assert labels == ["Emp", "Emp ‹in std::_Sp_›"]
