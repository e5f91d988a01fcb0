"""Following a process, whatever it does and wherever it runs."""
import platform
import re
import subprocess
import time
from pathlib import Path

import pytest

import footprint
from session import Window, load
from support import (CPU, TOOL, Process, Target, build, folded, memscope, script, under, until,
                     whole_run)

pytestmark = [pytest.mark.bpf, pytest.mark.source("bpf", "auto")]

EXPORTS = ["export folded out", "export json json"]


def value(*names):
    return under(folded("out"), *names)[0]


@pytest.mark.guest
@pytest.mark.verifier
def test_children_and_grandchildren_have_their_own_blocks():
    whole_run(EXPORTS, build("family.c"), "forks")
    assert value("leaf", "grandchild", "child", "main") == 6 * 2027
    assert value("forks") == 6 * 2027 + 3 * 2029 + 2039
    # Before 6.12, a grandchild that is born at once may lack probes, and so counts as late.
    kernel = [int(number) for number in re.findall(r"\d+", platform.release())[:2]]
    assert set(load("json")["losses"]) <= ({"late-attach"} if kernel < [6, 12] else set())


@pytest.mark.guest
@pytest.mark.source("bpf")
def test_a_child_that_is_left_alone_loses_its_breakpoints():
    target = Target(build("family.c"), "daemonizes")
    with Window([target.pid], EXPORTS):
        target.work()
        daemon = int(Path("daemon").read_text())
        until(lambda: not footprint.malloc_is_patched(daemon), "the child's code to be mended")
        assert footprint.malloc_is_patched(target.pid)
    assert value("daemonizes") == 2087


def test_children_that_were_there_before_are_mentioned():
    parent = Process("sh", "-c", "sleep 3600 & echo begun; wait")
    parent.wait_for(lambda: "begun" in parent.out, "the child")
    assert "add --follow-children" in script(["start"], flags=["-p", parent.pid]).err


@pytest.mark.parametrize("flags", [[], ["--no-hold"]])
def test_exec_frees_everything(flags):
    whole_run(EXPORTS, build("family.c"), "execs", flags=flags)
    totals = load("json")["totals"]
    assert value("leaf", "plain", "main") == 2003
    assert (totals["live"], totals["peak"], totals["alloc"]) == (2003, 1000003, 1002006)


@pytest.mark.source("bpf")
def test_exec_from_another_thread():
    target = Target(build("family.c"), "thread_execs")
    with Window([target.pid], EXPORTS):
        target.release()
        target.wait_for(lambda: target.out.count("ready") == 2, "the exec")
        until(lambda: is_probed(target.pid, "libc.so"), "the probes")
        target.work()
    assert value("leaf", "plain", "main") == 2003


def is_probed(pid, library):
    """A probe makes a private copy of a page of code. The rest follow within a moment."""
    inside = False
    for line in Path(f"/proc/{pid}/smaps").read_text().splitlines():
        if " r" in line[:40] and "-" in line.split()[0]:
            inside = " r-xp " in line and library in line
        elif inside and line.startswith("Anonymous:") and int(line.split()[1]):
            time.sleep(1)
            return True
    return False


@pytest.mark.source("bpf")
def test_an_allocator_that_is_loaded_later_is_probed_and_the_gap_is_reported():
    target = Target(build("family.c"), "late_allocator")
    with Window([target.pid], EXPORTS):
        target.release()
        until(lambda: is_probed(target.pid, "mimalloc"), "the probes")
        target.work()
    assert value("late_allocator", "main") >= 2081
    assert any(s.bytes == 2081 and s.frames[0] == "late_allocator" for s in folded("out"))
    assert "late-attach" in load("json")["losses"]


def test_the_main_thread_has_exited():
    target = Target(build("family.c"), "leader_exits")
    target.release()
    target.wait_for(lambda: "alone" in target.out, "the main thread's exit")
    with Window([target.pid], EXPORTS):
        target.work()
    assert value("leaf", "survivor") == 2063


@pytest.mark.source("bpf")
def test_another_tracers_leaving_spares_a_process_without_its_main_thread():
    target = Target(build("family.c"), "leader_exits")
    with Window([target.pid], EXPORTS):
        target.release()
        target.wait_for(lambda: "alone" in target.out, "the main thread's exit")
        script(["start", "sleep 1s", "stop"], build("family.c"))
        target.work()
    assert value("leaf", "survivor") == 2063


@pytest.mark.parametrize("link, flags", [(["-static", "-s", "-Wl,--no-warnings"], []),
                                         ([], ["-O", "nosuchlib"]),
                                         ([], ["--allocator", "nosuch(size)"])])
@pytest.mark.source("bpf")
def test_what_is_missing_behind_a_wrapper_is_a_loss(link, flags):
    whole_run(EXPORTS, "env", build("family.c", *link), "plain", flags=flags)
    assert "unprobed" in load("json")["losses"]


def test_a_strict_seccomp_filter_does_not_kill_the_target():
    done = whole_run(EXPORTS, build("family.c"), "filtered")
    assert value("leaf", "filtered") == 2069
    assert "status 0" in done.err


@pytest.mark.guest
@pytest.mark.source("bpf")
@pytest.mark.skipif(CPU != "x86_64", reason="only there does a return probe make a system call")
def test_no_return_probe_is_used_where_a_later_filter_would_see_it(monkeypatch):
    target = Target(build("watches_returns.c"), "filtered_later")
    monkeypatch.setenv("LD_PRELOAD", build("filtering_kernel.c", "-shared", "-fPIC"))
    with Window([target.pid], EXPORTS):
        target.work()
    assert value("by_own_allocator") == 2081
    assert value("by_libc") == 2083 + 3 * 2087 + 2089 + 2099
    assert load("json")["exact"]


def test_two_targets_at_once():
    targets = [Target(build("family.c"), "plain") for _ in range(3)]
    with Window([target.pid for target in targets[:2]], EXPORTS):
        for target in targets:
            target.work()
    assert value("plain") == 2 * 2003


def test_a_target_in_namespaces_of_its_own():
    outer = Target("unshare", "-mpf", "--mount-proc", "sh", "-c",
                   f"mkdir root && mount -t tmpfs none root && cp {build('family.c')} root && "
                   "exec root/family plain")
    inner = subprocess.check_output(["pgrep", "-P", str(outer.pid)], text=True).strip()
    with Window([inner], EXPORTS):
        outer.work()
    assert value("leaf", "plain", "main") == 2003


def test_the_tool_in_namespaces_of_its_own():
    Process("unshare", "-pfT", "--mount-proc", "--monotonic", "100000", TOOL, "--follow-children",
            *(word for line in ["start", "run", "wait", *EXPORTS] for word in ("-e", line)),
            "--", build("family.c"), "forks").finish()
    assert value("forks", "main") == 6 * 2027 + 3 * 2029 + 2039


@pytest.mark.source("bpf")
def test_a_program_with_no_allocator_is_refused():
    done = memscope("-c", build("family.c", "-static", "-s", "-Wl,--no-warnings"), status=1)
    assert "no allocator" in done.err and "--allocator" in done.err
    assert "Top" not in done.out


def test_a_32_bit_program_is_refused():
    Path("spin.s").write_text(".globl _start\n_start: jmp _start\n")
    subprocess.run("as --32 spin.s -o spin.o && ld -m elf_i386 spin.o -o spin", shell=True,
                   check=True)
    done = memscope("-c", "./spin", status=1)
    assert "32-bit" in done.err or "Exec format" in done.err
