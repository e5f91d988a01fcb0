"""`record -- COMMAND` in place of the command, and how memscope ends a launched target."""
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from actions import is_running
from support import TOOL, Process, build, memscope, until
from test_prompt import Terminal

pytestmark = pytest.mark.bpf

RELAYED = ["HUP", "INT", "TERM", "QUIT", "USR1", "USR2"]


def serving(*options):
    tool = Process(TOOL, *options, "--", build("service.c"))
    tool.wait_for(lambda: "serving" in tool.out, "the service")
    return tool, int(re.search(r"serving (\d+)", tool.out)[1])


@pytest.mark.parametrize("options", [[], ["--every=1h"]])
def test_signals_go_to_the_command_and_its_status_comes_back(options):
    tool, pid = serving("record", *options)
    for name in RELAYED:
        tool.popen.send_signal(signal.Signals["SIG" + name])
        tool.wait_for(lambda name=name: f"got {name}" in tool.out, name)
    os.kill(pid, signal.SIGWINCH)
    assert re.findall(r"got (\w+)", tool.finish(7).out) == RELAYED
    (saved,) = Path().glob("*.pb.gz")
    memscope("assert", saved, "live == 3001")


def test_a_crash_is_128_plus_the_signal():
    assert "signal 9 (Killed)" in memscope("record", "--", "sh", "-c", "kill -9 $$", status=137).err


def test_the_command_ignores_just_the_signals_that_were_ignored():
    command = "trap '' HUP INT PIPE; exec \"$@\" grep SigIgn /proc/self/status"
    alone = subprocess.check_output(["sh", "-c", command, "sh"], text=True)
    assert alone in Process("sh", "-c", command, "sh", TOOL, "record", "--").finish().out


def serving_on_a_terminal():
    terminal = Terminal("record", "--", build("service.c"))
    until(lambda: "serving" in "".join(terminal.lines()), "the service")
    return terminal, int(terminal.lines()[-1].split()[-1])


def test_a_key_reaches_the_command_once():
    terminal, pid = serving_on_a_terminal()
    # While memscope is stopped, a second copy cannot merge with the first.
    terminal.process.send_signal(signal.SIGSTOP)
    terminal.press("\x03", "^Cgot INT")
    terminal.process.send_signal(signal.SIGCONT)
    terminal.process.terminate()
    terminal.expect("^Cgot INT", "got TERM")
    os.kill(pid, signal.SIGWINCH)
    until(lambda: terminal.lines() and terminal.process.poll() == 7, "the end")


@pytest.mark.parametrize("wrapper", ["", "env"])
def test_a_shell_can_suspend_and_resume_the_job(wrapper):
    def shows(text):
        until(lambda: text in "\n".join(terminal.lines()), text)

    terminal = Terminal("--norc", "-i", program="bash", PS1="$ ")
    terminal.expect("$")
    os.write(terminal.master, f"{TOOL} record -- {wrapper} {build('service.c')}\n".encode())
    shows("serving")
    pid = int(terminal.lines()[-1].split()[-1])
    terminal.press("\x1a", "$")
    shows("Stopped")
    until(lambda: not is_running(pid), "the command to stop")
    os.write(terminal.master, b"fg; echo fg gave $?\n")
    until(lambda: is_running(pid), "the command to go on")
    os.kill(pid, signal.SIGWINCH)
    shows("fg gave 7")
    memscope("assert", "memscope.pb.gz", "live == 3001")


def test_a_hangup_reaches_the_command_when_memscope_leads_the_session():
    terminal = Terminal("record", "--", "sh", "-c", "echo serving; exec sleep 3600")
    terminal.expect("serving")
    os.close(terminal.master)
    until(lambda: terminal.process.poll() is not None, "the end")
    assert Path("memscope.pb.gz").exists()


def test_the_end_of_a_duration_waits_for_the_shutdown():
    tool, pid = serving("record", "--duration=1s")
    tool.wait_for(lambda: "got TERM" in tool.out and "waiting" in tool.err, "the request to end")
    tool.popen.send_signal(signal.SIGINT)
    os.kill(pid, signal.SIGWINCH)
    assert "killed" not in tool.finish(0).err


def test_a_second_interrupt_kills_a_target_that_will_not_end():
    tool, pid = serving("-e", "run", "-e", "wait")
    tool.popen.send_signal(signal.SIGINT)
    tool.wait_for(lambda: "got TERM" in tool.out and "waiting" in tool.err, "the request to end")
    assert is_running(pid)
    tool.popen.send_signal(signal.SIGINT)
    assert "so it is killed" in tool.finish(1).err and not is_running(pid)


def test_a_kill_for_lack_of_memory_is_told_from_another(small_cgroup):
    def record(*argv):
        enter = f'echo $$ >{small_cgroup}/cgroup.procs; exec "$@"'
        return memscope("record", "--", "sh", "-c", enter, "sh", *argv, status=137).err

    hog = "dd if=/dev/zero of=/dev/null bs=200M count=1".split()
    assert "signal 9 (out of memory)" in record(*hog)
    assert "signal 9 (Killed)" in record("sh", "-c", "kill -9 $$")
