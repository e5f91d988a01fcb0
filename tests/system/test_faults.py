"""What goes wrong around the tool: it must harm nothing, and never report less than it knows."""
import contextlib
import functools
import os
import random
import re
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import footprint
from support import (TOOL, Process, Target, build, cannot_run, folded, last_report, memscope,
                     script, spawn, under, until)

pytestmark = [pytest.mark.bpf, pytest.mark.source("bpf")]

LEAKED = 1009 * 64
WHOLE_RUN = ["-e", "start", "-e", "run", "-e", "wait", "-e", "stop"]


def steady(scenario):
    return build("steady.c"), scenario


def watch(target, *flags):
    tool = Process(TOOL, "-p", target.pid, "-T", 100, *flags, 9999)
    tool.wait_for(lambda: "Attaching" in tool.out, "the probes")
    return tool


def busy_target():
    target = Target(*steady("busy"))
    target.release()
    return target


def assert_unharmed(target):
    until(lambda: not footprint.libc_is_patched(target.pid), "the probes to go")
    target.work()
    target.release()
    target.finish()


def in_namespace(flags, lines):
    """Runs shell lines, in which $0 is the tool and $1 the target."""
    return Process("unshare", *flags, "bash", "-c", lines, TOOL, build("steady.c"))


def probe_definitions():
    """The named uprobes of ours that the kernel has. They outlast a tool that is killed."""
    listing = in_namespace(["--mount"], "mount -t tracefs none /sys/kernel/tracing; "
                           "cat /sys/kernel/tracing/uprobe_events").finish().out
    return set(re.findall(r"memscope/\w+", listing))


def kill_after(tool, seconds):
    """Returns the BPF objects that it held."""
    time.sleep(seconds)
    tool.popen.send_signal(signal.SIGSTOP)
    held = footprint.bpf_objects(tool.pid)
    tool.popen.kill()
    tool.finish(-signal.SIGKILL)
    return held


@functools.cache
def time_to_start():
    begun = time.monotonic()
    script(["start"], *steady("leak"))
    return time.monotonic() - begun


def moments(count):
    """Spread over the time that a window takes to open here, and a little more."""
    chance = random.Random(9)
    return [1.3 * time_to_start() * (i + chance.random()) / count for i in range(count)]


def test_killed_at_any_moment_it_leaves_an_attached_target_and_the_kernel_clean():
    target = busy_target()
    Path("windows").write_text("start\nsleep 100ms\nstop\n" * 1000)
    held = set()
    for moment in moments(4):
        held |= kill_after(Process(TOOL, "-p", target.pid, "-x", "windows"), moment)
    before = probe_definitions()
    tool = watch(target, "--follow-children")
    defined = probe_definitions() - before
    assert footprint.libc_is_patched(target.pid)
    held |= kill_after(tool, 0)

    assert_unharmed(target)
    assert held and defined
    until(lambda: not any(footprint.bpf_object_exists(*one) for one in held), "BPF objects to go")
    script(["start"], *steady("leak"))
    until(lambda: not defined & probe_definitions(), "the next run to sweep the definitions")


@pytest.mark.source("bpf", "auto")
def test_killed_at_any_moment_it_leaves_no_launched_target_stopped():
    for moment in moments(4):
        # Each process of the target holds the pipe open, so its end is the end of them all.
        tool = spawn([TOOL, *WHOLE_RUN, "-e", "sleep 1h", "--",
                      "sh", "-c", f"exec {shlex.join(steady('burst'))}"], stdout=subprocess.PIPE)
        time.sleep(moment)
        tool.kill()
        assert tool.communicate(timeout=60)[0] in (b"", b"ready\ndone\n")


@pytest.mark.source("bpf", "auto")
def test_a_target_killed_inside_the_allocator_gets_its_report():
    target = Target(*steady("busy"))
    tool = watch(target)
    target.release()
    target.wait_for(lambda: "working" in target.out, "its threads")
    time.sleep(0.2)
    target.popen.kill()

    stacks = last_report(tool.finish().out)
    assert under(stacks, "leak") == (LEAKED, 1009)
    assert under(stacks, "one_round")[1] <= 2  # one block for each thread


@pytest.mark.parametrize("before, after, status", [("start", "stop", 0), ("status", "start", 1)])
def test_a_process_that_reuses_the_pid_is_not_traced(before, after, status):
    done = in_namespace(["--pid", "--fork", "--mount-proc", "--kill-child"], f"""
        mkfifo first second attached replaced ready
        "$1" none <>first >ready & pid=$!
        read <ready
        "$0" -p $pid -e {before} -e 'shell echo >attached; read x <replaced' -e {after} \
            -e 'export folded out' & tool=$!
        read <attached
        kill -KILL $pid; wait $pid
        echo $((pid - 1)) >/proc/sys/kernel/ns_last_pid
        "$1" leak <>second >ready &
        [ $! = $pid ] || exit 99
        {{ read; echo >second; read; }} <ready
        echo >replaced
        wait $tool""").finish(status)
    if status:
        assert re.search("exited|ended", done.err)
    else:
        assert folded("out") == []


@pytest.mark.parametrize("command", ["save", "export html"])
def test_a_full_disk_fails_and_keeps_the_old_file(command):
    done = in_namespace(["--mount"], f"""
        mkdir disk && mount -t tmpfs -o size=4k none disk && echo old >disk/out || exit 99
        "$0" {shlex.join(WHOLE_RUN)} -e '{command} disk/out' -- "$1" leak >/dev/null
        echo $? $(ls -A disk) $(cat disk/out)""").finish()
    assert done.out == "1 out old\n"
    assert re.search("disk/out.*No space left", done.err)


def test_a_full_disk_under_standard_output_fails():
    target = Target(*steady("leak"))
    done = Process("sh", "-c", 'exec "$@" >/dev/full', "sh", TOOL, "-p", target.pid, 1).finish(1)
    assert "No space left" in done.err


def test_a_closed_pipe_ends_the_tool_and_spares_the_target():
    target = busy_target()
    tool = spawn([TOOL, "-p", target.pid, 1], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert tool.stdout.readline().startswith(b"Attaching")
    tool.stdout.close()
    assert tool.wait(60) == 1 and b"pipe" not in tool.stderr.read()
    assert_unharmed(target)


def under_limit(limit):
    """The right answer or a failure that names the cause, but never a wrong answer."""
    # With these capabilities, root could raise the one limit and is exempt from the other.
    tool = Process("prlimit", limit, "setpriv", "--bounding-set=-sys_resource,-ipc_lock", TOOL,
                   *WHOLE_RUN, "-e", "export folded out", "--", *steady("leak"))
    until(lambda: tool.status is not None, "the tool's end")
    if tool.status == 0:
        assert under(folded("out"), "leak", "main")[0] == LEAKED, limit
    else:
        assert tool.status == 1, (limit, tool.err)
        assert re.search("open files|locked memory|ulimit", tool.err), (limit, tool.err)
    return tool.status


@pytest.mark.source("bpf", "auto")
def test_a_low_limit_on_descriptors():
    statuses = [under_limit(f"--nofile={limit}") for limit in (7, 19, 37, 61, 1024)]
    assert (statuses[0], statuses[-1]) == (1, 0)


def test_a_low_limit_on_locked_memory():
    """A user has an allowance for perf events beside the limit, which two other runs use up."""
    under_limit("--memlock=0")
    for _ in range(2):
        watch(Target(*steady("leak")))
    assert under_limit("--memlock=0") == 1
    assert under_limit("--memlock=8000000") == 0


def test_a_paused_tool_neither_holds_the_target_nor_loses_its_calls():
    target = Target(*steady("burst"))
    tool = watch(target)
    tool.pause()
    target.work()
    target.release()
    target.finish()
    tool.popen.send_signal(signal.SIGCONT)

    stacks = last_report(tool.finish().out)
    assert under(stacks, "leak", "burst", "main") == (LEAKED, 1009)
    assert under(stacks, "one_round") == (0, 0)


def check_windows_in_a_row(count):
    os.mkfifo("requests")
    os.mkfifo("replies")
    Path("windows").write_text("run\n" + count * f"""
        start
        shell printf x >requests && read reply <replies
        stop
        assert live == {LEAKED} --focus ^leak$
        shell ls /proc/$PPID/fd | wc -l >>descriptors""")
    tool = Process(TOOL, "-x", "windows", "--", *steady("serve"))
    assert tool.popen.wait(60 + 5 * count) == 0, tool.err
    counts = [int(line) for line in Path("descriptors").read_text().split()]
    assert len(counts) == count
    assert min(counts[-3:]) <= max(counts[:3])


@pytest.mark.source("bpf", "auto")
def test_windows_in_a_row_are_exact_and_leak_no_descriptors():
    check_windows_in_a_row(7)


@pytest.fixture
def without_sys_admin():
    """Skips the test where a window cannot open without CAP_SYS_ADMIN."""
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    status = script(["start", "status"], *steady("leak"), flags=["--no-follow-children"]).out
    if paranoid > 2 or "multi links" not in status:
        cannot_run("this kernel asks for CAP_SYS_ADMIN")


@pytest.mark.parametrize("capabilities, flags", [
    ("bpf perfmon", ""), ("sys_admin dac_override", "--follow-children"),
    ("bpf perfmon setuid setgid dac_read_search kill", "--user nobody"),
])
def test_the_capabilities_in_the_manual_are_enough(capabilities, flags, without_sys_admin):
    only = "--bounding-set=-all,+" + capabilities.replace(" ", ",+")
    lines = ["start", "run", "shell until grep -q begun process*.out; do sleep 0.01; done",
             "export folded out --metric alloc"]
    Process("setpriv", only, TOOL, *flags.split(), "-e", "\n".join(lines), "--",
            "sh", "-c", "echo begun; exec sleep 3600").finish()
    assert folded("out")


def test_another_user_gets_none_of_the_tools_capabilities():
    held = "+setuid,+setgid,+dac_override,+sys_admin"
    tool = Process("setpriv", "--reuid=1", f"--inh-caps={held}", f"--ambient-caps={held}", TOOL,
                   "--user", "nobody", "-e", "run", "-e", "wait", "--",
                   "grep", "-E", "^Cap(Inh|Prm|Eff|Amb)", "/proc/self/status").finish()
    assert [int(line.split()[1], 16) for line in tool.out.splitlines()] == [0, 0, 0, 0]


def test_a_program_that_cannot_be_read_is_named(without_sys_admin):
    hidden = shutil.copy(build("steady.c", "-static"), "hidden")
    target = Target(os.path.abspath(hidden), "leak")
    os.chmod(hidden, 0)
    tool = Process("setpriv", "--bounding-set=-dac_override,-dac_read_search", TOOL,
                   "-p", target.pid, "-e", "start").finish(1)
    assert re.search("cannot read .*/hidden.*CAP_DAC_READ_SEARCH", tool.err)


def test_temporary_files_are_private_and_removed(without_sys_admin):
    folder = Path("temporary").resolve()
    folder.mkdir()
    # Without the right to mount a /tmp of its own, the compiler works in TMPDIR.
    tool = Process("setpriv", "--bounding-set=-sys_admin", TOOL, "-e", "start", "--",
                   *steady("leak"), env={**os.environ, "TMPDIR": str(folder)}, umask=0)
    modes = set()
    while tool.status is None:
        with contextlib.suppress(FileNotFoundError):
            modes |= {entry.stat().st_mode & 0o777 for entry in folder.iterdir()}
        time.sleep(0.005)
    tool.finish()
    assert modes == {0o700} and os.listdir(folder) == []


def test_no_command_file_is_read_unasked(tmp_path):
    for name in ".memscope", ".memscoperc", ".memscopeinit", "memscope.rc":
        Path(name).write_text("shell touch obeyed\n")
    memscope("-e", "list", "-i", env={**os.environ, "HOME": str(tmp_path)})
    assert not Path("obeyed").exists()
