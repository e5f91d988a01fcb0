"""The prompt, on a terminal whose screen is emulated."""
import fcntl
import os
import pty
import select
import struct
import termios
from pathlib import Path

import pyte
import pytest

from actions import is_running, job, server, value
from support import TOOL, spawn, until, whole_run

PROMPT = "(memscope)"


class Terminal:
    def __init__(self, *arguments, program=TOOL, rows=60, **env):
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", rows, 80, 0, 0))
        self.screen = pyte.Screen(80, rows)
        self.stream = pyte.ByteStream(self.screen)
        self.received = b""
        self.slave = slave
        self.process = spawn(
            [program, *arguments], stdin=slave, stdout=slave, stderr=slave,
            env={"PATH": os.environ["PATH"], "TERM": "xterm", "HOME": os.getcwd(), **env},
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))

    def lines(self):
        while select.select([self.master], [], [], 0)[0]:
            data = os.read(self.master, 65536)
            self.received += data
            self.stream.feed(data)
        return [line.rstrip() for line in self.screen.display if line.strip()]

    def expect(self, *last):
        try:
            until(lambda: tuple(self.lines()[-len(last):]) == last, last, 30)
        except AssertionError:
            pytest.fail(f"the screen does not end in {last}:\n" + "\n".join(self.lines()))

    def press(self, keys, *last):
        os.write(self.master, keys.encode())
        self.expect(*last)

    def finish(self):
        until(lambda: self.lines() is None or self.process.poll() is not None, "the end")
        assert self.process.returncode == 0
        assert termios.tcgetattr(self.slave)[3] & termios.ICANON
        self.lines()


def test_errors_and_ctrl_c_end_only_the_command_and_history_is_kept():
    terminal = Terminal("-i")
    terminal.expect(PROMPT)
    terminal.press("reprot\n", "unknown command 'reprot'; did you mean 'report'?", PROMPT)
    terminal.press("half", PROMPT + " half")
    terminal.press("\x03", PROMPT + " half^C", PROMPT)
    terminal.press("!echo asleep; exec sleep 3600\n", "asleep")
    terminal.press("\x03", "interrupted", PROMPT)
    terminal.press("\x04", PROMPT + " quit")
    terminal.finish()
    assert Path(".memscope_history").stat().st_mode & 0o777 == 0o600

    again = Terminal("-i")
    again.expect(PROMPT)
    again.press("\x1b[A\x1b[A", PROMPT + " reprot")
    again.process.terminate()
    again.finish()


@pytest.mark.parametrize("mode, kept", [(0o700, "old\nquit\n"), (0o1777, "old\n")])
def test_a_link_to_the_history_is_followed_only_where_nobody_could_plant_it(mode, kept):
    Path("elsewhere").write_text("old\n")
    Path("home").mkdir()
    Path("home").chmod(mode)
    Path("home/.memscope_history").symlink_to("../elsewhere")
    terminal = Terminal("-i", HOME=os.path.abspath("home"))
    terminal.expect(PROMPT)
    terminal.press("quit\n", PROMPT + " quit")
    terminal.finish()
    assert Path("elsewhere").read_text() == kept


def test_tab_completes_commands_options_values_and_files():
    Path("my leaks").touch()
    terminal = Terminal("-i")
    terminal.expect(PROMPT)
    terminal.press("expo\tfo\tout --me\ttem\t--sup\tmy\t",
                   PROMPT + " export folded out --metric temporary --suppress 'my leaks'")


def test_long_text_goes_through_the_pager_if_there_is_one():
    terminal = Terminal("help", rows=10, PAGER="wc -l >lines")
    terminal.finish()
    assert int(Path("lines").read_text()) > 20 and not terminal.received
    for options in ({"rows": 10, "PAGER": "/absent"}, {"rows": 60, "PAGER": "true"}):
        terminal = Terminal("help", **options)
        terminal.finish()
        assert b"attach PID" in terminal.received


@pytest.mark.bpf
def test_ctrl_c_spares_the_target_whose_exit_is_announced_above_the_line():
    terminal = Terminal("-i", "--", server())
    terminal.expect(PROMPT)
    pid = terminal.lines()[0].split()[1]
    terminal.press("start --at fill_c\t\n",
                   "Window 'window1' opens when the target enters fill_cache.", PROMPT)
    terminal.press("wait\n", "the target is held, so this would wait for ever; 'run' it first",
                   PROMPT)
    terminal.press("run\n", PROMPT + " run", PROMPT)
    terminal.press("wait\n", PROMPT + " wait")
    until(lambda: termios.tcgetattr(terminal.slave)[3] & termios.ICANON, "the wait")
    terminal.press("\x03", "interrupted", PROMPT)
    until(lambda: is_running(pid), "the target to run on")
    terminal.press("export fol", PROMPT + " export fol")
    Path("requests").write_text("fq")
    until(lambda: any(line.startswith("memscope: ") and "status 7" in line
                      for line in terminal.lines()), "the news")
    terminal.expect(PROMPT + " export fol")
    terminal.press("ded out\n", "Wrote out.", PROMPT)
    assert value("out") == 101 * 499


@pytest.mark.bpf
def test_colour_is_for_a_terminal_that_wants_it():
    assert "\x1b" not in whole_run(["report", "save saved"], *job("l")).out
    for env, coloured in (({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)):
        terminal = Terminal("report", "saved", **env)
        terminal.finish()
        assert b"leak" in terminal.received and (b"\x1b[" in terminal.received) == coloured


@pytest.mark.bpf
def test_a_diff_names_its_sides_and_stays_current():
    terminal = Terminal("-i", "-e", "start all", "-e", "run", "-e", "mark one", "-e", "mark two",
                        "-e", "diff one two", "--", server())
    terminal.expect(PROMPT)
    assert b"two minus one" in terminal.received
    terminal.press("stop\n", "Window 'all' is closed. 'use all' makes it current.", PROMPT)
