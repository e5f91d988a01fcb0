"""A launched command counts with its descendants, and an exit takes its blocks off the total."""
import os
import shutil
from pathlib import Path

import pytest

from session import Window, load
from support import Target, build, folded, script, under, whole_run

pytestmark = [pytest.mark.bpf, pytest.mark.source("bpf", "auto")]

MIB = 1 << 20
EXPORTS = ["export folded live", "export folded left --metric at-exit", "export json json"]


def value(path, *names):
    return under(folded(path), *names)[0]


@pytest.mark.guest
def test_jobs_behind_a_wrapper_count_one_after_another():
    whole_run(EXPORTS, "sh", "-c", f"for i in 1 2 3; do {build('unusual.c')} hog; done")
    assert value("live", "hog", "main") == value("left", "hog", "main") == 60 * MIB
    assert 20 * MIB < load("json")["totals"]["peak"] < 21 * MIB
    assert load("json")["losses"] == {}


def test_children_can_be_left_out():
    done = whole_run(EXPORTS, build("family.c"), "forks", flags=["--no-follow-children"])
    assert (value("live"), load("json")["losses"]) == (2039, {})
    assert "child" not in done.err


def test_an_attached_process_whose_children_are_left_out_has_a_loss():
    target = Target(build("family.c"), "forks")
    with Window([target.pid], EXPORTS) as tool:
        target.work()
    assert (value("live"), load("json")["losses"]) == (2039, {"children": 3})
    assert "add --follow-children" in tool.err


def test_what_exited_children_left_is_not_live_while_the_target_runs():
    target = Target(build("family.c"), "forks")
    with Window([target.pid], EXPORTS, ["--follow-children"]):
        target.work()
    assert (value("live"), value("left", "forks", "main")) == (2039, 6 * 2027 + 3 * 2029)


def test_live_is_what_a_killed_target_held():
    whole_run(EXPORTS, build("unusual.c"), "killed")
    assert (value("live"), value("left")) == (1009, 1009 + 20 * MIB)


def test_the_blocks_of_exited_children_do_not_fill_the_table():
    whole_run([*EXPORTS, "export folded old --older 1ms"], build("unusual.c"), "leaves_many_blocks",
              flags=["--max-allocations", "8000"])
    assert value("live") == value("old") == 11 * 1009 * 1009
    assert load("json")["losses"] == {}


def test_a_descendant_that_outlives_the_command_is_named_and_runs_on():
    done = whole_run([*EXPORTS, "report"], "sh", "-c",
                     "sleep 3600 & echo $! >pid; until grep -q sleep /proc/$!/comm; do :; done")
    pid = int(Path("pid").read_text())
    assert load("json")["losses"] == {"children": 1}
    assert f"{pid} (sleep)" in done.out
    assert "State:\tS" in Path(f"/proc/{pid}/status").read_text()


@pytest.mark.parametrize("mode", [0o711, 0o4755])
def test_a_child_that_is_unreadable_or_setuid_cannot_pass_a_budget(mode, tmp_path):
    os.chmod(tmp_path, 0o755)
    os.chmod(shutil.copy(build("unusual.c"), "hidden"), mode)
    whole_run(["assert peak <= 1M"], "sh", "-c", "./hidden hog; test $? = 0 || kill -9 $$",
              flags=["--user", "nobody"], status=3)


@pytest.mark.parametrize("flags", [[], ["--follow-children"]])
def test_leak_sanitizer_and_gdb_work_in_a_child(flags):
    sanitized = build("unusual.c", "-fsanitize=leak")
    done = script(["start", "run", "wait --success"], "sh", "-ec",
                  f"{sanitized}; gdb -q -nx -batch -iex 'set debug-file-directory /nowhere' "
                  "-ex run /bin/true; true", flags=flags)
    assert "exited normally" in done.out


def test_a_launched_program_that_could_call_exec_is_left_to_a_debugger():
    done = whole_run([], "/usr/bin/python3", "-Sc", "print(open('/proc/self/status').read())",
                     flags=["--source", "bpf"])
    assert "TracerPid:\t0\n" in done.out


def test_a_preloaded_leak_sanitizer_works_in_a_wrapper():
    done = script(["start", "run", "wait"], "env", "LD_PRELOAD=liblsan.so.0", "sh", "-c",
                  "while read a b; do echo $a $b; done </proc/$$/status", flags=["--source", "bpf"])
    assert "TracerPid: 0\n" in done.out
