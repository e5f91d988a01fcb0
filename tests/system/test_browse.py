"""`browse`, on a terminal whose screen is emulated."""
import fcntl
import os
import random
import re
import signal
import struct
import termios

import pytest

from actions import job, request, server
from profiles import FORMAT_1, write_pprof
from support import TOOL, Process, memscope, until
from test_prompt import PROMPT, Terminal

# The last two are not in the terminfo entry, as happens through ssh and tmux.
UP, DOWN, RIGHT, LEFT, END = "\x1bOA", "\x1bOB", "\x1bOC", "\x1b[D", "\x1bOF"
LEAVE_SCREEN = b"\x1b[?1049l"
GROW = "std::vector<Order>::_M_realloc_insert"

SHOP = [(["_start", "main", "load", GROW], 2, 600), (["_start", "main", "load", "xmalloc"], 1, 100),
        (["_start", "main", "serve", "parse", "parse", "xmalloc"], 40, 200),
        (["_start", "main"], 1, 100)]


class Browser(Terminal):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, rows=24, **{"LANG": "C.UTF-8", "TERM": "screen", **options})

    def rows(self):
        """The tree, as "SHARE NAME" with the mark of folding, and > before the selected row."""
        found = (re.fullmatch(r"(>?) *([+-]?[\d.]+%) +\S+ \S*B +\S+ +<? *(.*)", line)
                 for line in self.lines())
        return [f"{row[1]}{row[2]} {row[3]}" for row in found if row]

    def wait(self, keys, holds):
        os.write(self.master, keys.encode())
        try:
            until(holds, keys, 30)
        except AssertionError:
            pytest.fail(f"after {keys!r} the screen is:\n" + "\n".join(self.lines()))

    def gives(self, keys, *rows):
        self.wait(keys, lambda: tuple(self.rows()) == rows)

    def shows(self, keys, *patterns):
        self.wait(keys, lambda: all(re.search(each, "\n".join(self.lines())) for each in patterns))

    def selects(self, keys, row):
        self.wait(keys, lambda: ">" + row in self.rows())

    def quit(self):
        os.write(self.master, b"q")
        self.finish()
        assert LEAVE_SCREEN in self.received[-100:]


def shop(*options, **env):
    write_pprof("shop", SHOP)
    browser = Browser("browse", "shop", *options, **env)
    browser.shows("", "q quit")
    return browser


def test_it_opens_on_own_code_along_the_largest_path_and_folds():
    browser = shop()
    browser.gives("", "100.00% - _start", "100.00% - main", ">70.00% - load", f"60.00% {GROW}",
                  "10.00% xmalloc", "20.00% + serve", "10.00% [self]")
    browser.gives(LEFT + DOWN + "e", "100.00% - _start", "100.00% - main", "70.00% + load",
                  ">20.00% - serve", "20.00% - parse", "20.00% xmalloc", "10.00% [self]")
    browser.gives("z", ">20.00% - serve", "20.00% - parse", "20.00% xmalloc")
    browser.gives(RIGHT + "\r", "20.00% - serve", ">20.00% + parse")
    browser.selects("Z" + END, "10.00% [self]")
    browser.gives("Zc", "100.00% - _start", ">100.00% + main")
    browser.quit()


def test_inverting_and_trimming_keep_the_selected_frame():
    browser = shop()
    browser.gives("i", f">60.00% + {GROW}", "30.00% + xmalloc", "10.00% + main")
    browser.gives("o", ">60.00% + load", "30.00% + xmalloc", "10.00% main")
    browser.gives(DOWN + "s", "70.00% + load", ">20.00% + parse", "10.00% main")
    browser.selects("i", "20.00% parse")
    browser.gives(UP + "f", ">100.00% - serve", "100.00% parse")
    browser.selects("uu", "20.00% - serve")
    browser.shows("F(\r", r"--from '\(' is not a regular expression")
    browser.gives("F^lo\rS.\r", ">100.00% [system]")
    browser.quit()


def test_options_choose_what_it_opens_on():
    browser = shop("--from", "load", "--from", "parse", "--skip", "^x", "--metric", "live-count")
    browser.gives("", ">93.02% parse", "6.98% + load")
    browser.shows("b", "Live heap bytes: 900 B in 43 blocks")
    browser.quit()


def test_a_search_leads_into_folded_rows_and_goes_round():
    browser = shop()
    browser.selects("c/ XMAL \r", "10.00% xmalloc")
    browser.shows("", r"search XMAL in 30\.00%")
    for key, row in ("n", "20.00% xmalloc"), ("n", "10.00% xmalloc"), ("N", "20.00% xmalloc"):
        browser.selects(key, row)
    browser.shows("z", "zoom xmalloc")
    browser.shows("\x1b", r"top-down\n")
    browser.shows("/nosuch\r", "No name has 'nosuch'")
    browser.quit()


def test_metrics_kinds_and_the_pane():
    browser = Browser("browse", FORMAT_1)
    browser.shows("", "Live heap bytes: 24,424 B", r"\d+ x \d+ B", r"ledger\.c:\d+")
    browser.shows("m", "Heap bytes at the peak: 124,427 B", "1 x 100003 B")
    browser.shows("b", "Heap blocks at the peak: .* in 112 blocks")
    browser.shows("mm", "Temporary heap blocks: 54 blocks")
    browser.shows("mK", "Live mmap bytes")
    browser.shows("a", r"Kind +mmap")
    browser.shows("q?", "undo the latest from or skip")
    browser.shows("q", "q quit")
    browser.quit()


def test_a_diff_is_ordered_by_the_size_of_the_change():
    write_pprof("before", [(["main", "shrinks"], 3, 900), (["main", "same"], 1, 50)])
    write_pprof("after", [(["main", "grows"], 1, 100), (["main", "same"], 1, 50)])
    browser = Browser("-e", "diff before after --output report", "-e", "browse")
    browser.gives("", "-80.00% - main", ">-90.00% shrinks", "+10.00% grows")
    browser.quit()


def test_names_stay_text_and_colour_is_optional():
    write_pprof("odd", [(["main", "\x1b]0;title\x07\x1b[2J%s%n"], 1, 2),
                        (["main", "caf\u00e9"], 1, 1)])
    browser = Browser("browse", "odd", NO_COLOR="1")
    browser.gives("", "100.00% - main", r">66.67% \x1b]0;title\x07\x1b[2J%s%n", "33.33% caf\u00e9")
    assert {cell.fg for line in browser.screen.buffer.values() for cell in line.values()} == {
        "default"}
    browser.quit()


def test_it_follows_a_resize():
    browser = shop()
    for rows, columns in (3, 10), (40, 120):
        browser.screen.resize(rows, columns)
        fcntl.ioctl(browser.slave, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        browser.wait("", lambda: browser.lines() and "m metric" in browser.screen.display[-1])
    browser.selects("", "70.00% - load")
    browser.quit()


@pytest.mark.parametrize("name, status", [("INT", 0), ("TERM", 0), ("HUP", 0), ("QUIT", -3),
                                          ("USR1", -10), ("ALRM", -14)])
def test_a_signal_restores_the_terminal(name, status):
    browser = shop()
    browser.process.send_signal(signal.Signals["SIG" + name])
    browser.wait("", lambda: browser.lines() is not None and LEAVE_SCREEN in browser.received)
    assert browser.process.wait() == status
    wanted = termios.ICANON | termios.ECHO
    assert termios.tcgetattr(browser.slave)[3] & wanted == wanted


def test_it_is_suspended_and_resumed_from_a_shell():
    write_pprof("shop", SHOP)
    browser = Browser("--norc", program="bash", PS1="$ ")
    browser.selects(f"{TOOL} browse shop\n", "70.00% - load")
    browser.shows("\x1a", "Stopped")
    assert LEAVE_SCREEN in browser.received
    browser.screen.reset()
    browser.selects("fg\n", "70.00% - load")
    browser.selects(DOWN, f"60.00% {GROW}")


def test_any_keys_in_any_order_leave_it_sound():
    keys = random.Random(1).choices(
        [*"jjjkgG lhec zZi/nNmMbKofFsSuud?a\r\r\x7f", "\x1b[6~"], k=400)
    browser = Browser("browse", FORMAT_1)
    browser.shows("", "q quit")
    browser.shows("".join(keys) + "\r\r/the end\r", "No name (in this zoom )?has 'the end'")
    browser.quit()


def test_it_needs_a_terminal():
    assert "browse needs a terminal" in memscope("browse", FORMAT_1, status=1).err
    browser = Browser("browse", FORMAT_1, TERM="dumb")
    browser.shows("", "cannot move its cursor")
    assert browser.process.wait() == 1


@pytest.mark.bpf
def test_a_scan_adds_its_metrics():
    memscope("record", "--scan", "--output", "scanned", "--", *job("lf"))
    browser = Browser("browse", "scanned", "--metric", "at-exit")
    browser.shows("", "q quit")
    browser.shows("m", "Leaked heap bytes")
    browser.shows("mm", "Resident heap bytes")
    browser.quit()


@pytest.mark.bpf
def test_an_open_window_refreshes_and_keeps_the_selection():
    target = Process(server())
    browser = Browser("-i", "-p", target.pid, "-e", "start", "-e", "shell " + request("l"))
    browser.expect(PROMPT)
    browser.shows("browse\n", "recording")
    browser.selects("/leak\r", "100.00% leak")
    Process("sh", "-c", request("f")).finish()
    browser.selects("", "1.96% leak")
    browser.shows("p", "paused")
    target.popen.terminate()
    browser.shows("p", "The window has closed")
    browser.screen.reset()
    browser.shows("q", re.escape(PROMPT))
    browser.shows("list\n", "window1")
