"""Recording inside the process, and the choice between that and BPF."""
import ctypes
import os
import select
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from session import Window, load
from support import (CPU, LIBRARIES, LIBRARY, ROOT, TOOL, Process, Target, build, folded, script,
                     under, whole_run)

PRELOAD = ["--source", "preload"]
EXPORTS = ["export folded live", "export folded peak --metric peak",
           "export folded mapped --kind mmap --metric peak", "export json json"]
PARENT, CHILD = 30000001, 20000003
IN_ACCESS = 1
WAYS = ["spawn", "system", "popen", "clone", "vfork", "syscall", "execl", "fexecve"]


def value(path, *names):
    return under(folded(path), *names)[0]


def confined(commands, *argv, flags=(), status=0):
    """As whole_run(), with the rights of a default container."""
    lines = ["start", "run", "wait", *commands]
    return Process(build("confined.c"), TOOL, *flags, *(word for line in lines
                                                        for word in ("-e", line)),
                   "--", *argv).finish(status)


def inside(scenario, *flags):
    done = confined(EXPORTS, build("inside.c"), scenario, flags=flags)
    assert "done" in done.out, done.err
    return done


def assert_both_are_counted():
    assert value("live", "child_holds") == 1009
    assert value("peak", "child_holds") == CHILD + 2003
    assert PARENT in [stack.bytes for stack in folded("peak")]
    assert (load("json")["source"], load("json")["losses"]) == ("preload", {})


@pytest.mark.parametrize("how", [*WAYS, "undumpable", "raw_fork"])
def test_children_are_recorded_with_no_privilege(how):
    confined(EXPORTS, build("programs.c"), how, build("programs.c"), "hold")
    assert_both_are_counted()


@pytest.mark.parametrize("how, link, reason", [
    *((how, ["-static"], "linked statically") for how in WAYS),
    ("cleared", [], "cleared environment"), ("spawn_cleared", [], "cleared environment")])
def test_a_child_that_cannot_be_seen_is_a_loss(how, link, reason):
    done = confined(EXPORTS, build("programs.c"), how, build("programs.c", *link), "hold")
    assert load("json")["losses"] == {"unseen": 1}
    assert reason in done.err


@pytest.mark.bpf
@pytest.mark.parametrize("how, link", [pytest.param("vfork", ["-static"],
                                                    marks=[pytest.mark.guest,
                                                           pytest.mark.verifier]),
                                       ("spawn", ["-static"]), ("cleared", []),
                                       ("spawn_cleared", [])])
def test_such_a_child_goes_to_bpf_and_shares_the_peak(how, link):
    whole_run(EXPORTS, build("programs.c"), how, build("programs.c", *link), "hold")
    assert_both_are_counted()


@pytest.mark.bpf
def test_the_library_takes_over_again_below_a_static_program():
    whole_run(EXPORTS, "sh", "-c", f"exec {build('programs.c', '-static')} spawn "
              f"{build('programs.c')} hold")
    assert_both_are_counted()
    assert load("json")["ended"] == {"status": 0}


@pytest.mark.bpf
@pytest.mark.parametrize("place", ["plugin", "child", "command"])
def test_a_linked_in_allocator_goes_to_bpf(place, monkeypatch):
    monkeypatch.setenv("PLUGIN", build("own_heap.c", "-shared", "-fPIC"))
    argv = {"plugin": [build("inside.c"), "loads_plugin"], "command": [build("own_heap.c")],
            "child": ["sh", "-c", f"{build('own_heap.c')}; true"]}[place]
    whole_run([*EXPORTS, "export folded count --metric alloc-count"], *argv)
    assert (value("live", "uses_own_heap"), value("count", "uses_own_heap")) == (1093 + 1097, 3)
    assert load("json")["losses"] == {}
    assert load("json")["source"] == ("bpf" if place == "command" else "preload")
    confined([*EXPORTS], *argv, status=1 if place == "command" else 0)
    assert place == "command" or load("json")["losses"] == {"unseen": 1}


@pytest.mark.parametrize("call", ["shmget", "socket"])
def test_an_inherited_filter_that_kills_is_named(call):
    tool = Process(build("kills_for.c", f"-DCALL=SYS_{call}"), TOOL, "record", *PRELOAD, "--",
                   "true")
    assert f"seccomp filter kills for {call}" in tool.finish(1).err


@pytest.mark.bpf
def test_an_inherited_filter_that_kills_goes_to_bpf():
    Process(build("kills_for.c", "-DCALL=SYS_shmget"), TOOL, "-e", "start", "-e", "run",
            "-e", "wait", "-e", "assert peak == 1009", "--", build("one_block.c")).finish()


def test_with_neither_source_the_error_says_what_would_work():
    error = confined([], build("programs.c", "-static"), status=1).err
    assert "linked statically" in error and "sudo" in error


@pytest.mark.parametrize("flags, commands, link, named", [
    (["--allocator", "keep(size)"], ["start"], [], "--allocator"),
    (["-O", "c"], ["start"], [], "-O"), ([], ["start --at begins"], [], "--at"),
    ([], ["start"], ["-static", "-w"], "linked statically")])
def test_what_preload_cannot_do_is_refused_by_name(flags, commands, link, named):
    assert named in script(commands, build("inside.c", *link), flags=PRELOAD + flags, status=1).err


@pytest.mark.bpf
def test_at_works_beside_the_library_even_once_the_target_runs():
    target = Target(build("inside.c"), "phases", LD_PRELOAD=LIBRARY)
    with Window([target.pid], EXPORTS, start="start --at begins"):
        target.work()
    assert (value("live"), load("json")["source"]) == (1087 + 1091, "preload")
    script(["start", "stop --at ends", "run", "wait", *EXPORTS], build("inside.c"), "phases")
    assert value("live", "phases") == 1 + 1087


def test_stacks_that_look_alike_are_told_apart():
    inside("look_alikes")
    assert (value("live", "from_left"), value("live", "from_right")) == (2000, 1000)
    assert (value("live", "stretch", "padded"), value("live", "stretch")) == (256, 512)
    assert len([stack for stack in folded("live") if "below" in stack.frames]) == 4


def test_stacks_that_come_again_and_again_are_told_apart():
    inside("maze")
    found = {}
    for stack in folded("live"):
        turns = [frame == "turn_right" for frame in stack.frames if frame.startswith("turn_")]
        if turns:
            found[sum(turn << place for place, turn in enumerate(reversed(turns)))] = stack.bytes
    assert found == {path: 2 * (1 + path) * (32 + 4096 * (path < 8)) for path in range(2048)}


def test_more_threads_than_rings_and_their_stacks():
    assert "note: of the mappings that libc makes" in inside("crowd").err
    assert value("live", "crowd_member") == 307 * 202 * 7
    assert value("mapped", "pthread_create", "crowd") == 307 * (16384 + 4096)
    assert load("json")["losses"] == {}


def test_a_handler_may_interrupt_a_hook():
    inside("hail")
    assert value("mapped", "maps_a_page", "hail", "main") == 211 * 4096
    assert (value("live", "hail"), load("json")["losses"]) == (0, {})
    assert "memscope" not in Path("mapped").read_text()


def test_the_library_keeps_no_descriptor():
    inside("closes_everything")
    assert value("live", "closes_everything") == 1013


def test_a_sandbox_is_not_tripped():
    inside("sandboxed")
    assert (value("live", "sandboxed"), load("json")["losses"]) == (1019, {"unseen": 2})


def test_a_filter_that_allows_none_of_the_librarys_calls_is_a_loss():
    assert "seccomp" in inside("locked_down").err
    assert (value("live", "locked_down"), load("json")["losses"]) == (1103, {"unseen": 1})
    assert load("json")["ended"] == {"status": 0}


@pytest.mark.skipif(CPU != "x86_64", reason="arm64 has had PR_SET_TSC only since Linux 6.12")
def test_a_forbidden_cycle_counter_is_a_loss():
    assert "PR_SET_TSC" in inside("forbids_the_counter").err
    assert (value("live", "forbids_the_counter"), load("json")["losses"]) == (1103, {"unseen": 1})
    assert load("json")["ended"] == {"status": 0}


def test_a_service_with_such_a_filter_is_refused_and_lives():
    target = Target(build("inside.c"), "locked_down", LD_PRELOAD=LIBRARY)
    target.work()
    assert "seccomp" in script(["start"], flags=[*PRELOAD, "-p", target.pid], status=1).err
    target.release()
    target.finish()


@pytest.mark.parametrize("scenario", ["resizes", "forks"])
def test_a_stopped_memscope_is_waited_for_only_once(scenario):
    lines = ["start", "run", "wait", "export json json"]
    tool = Process(TOOL, *PRELOAD, *(word for line in lines for word in ("-e", line)),
                   "--", build("inside.c"), scenario, stdin=subprocess.PIPE)
    tool.popen.stdin.write(b"\n")
    tool.popen.stdin.flush()
    tool.wait_for(lambda: "joined" in tool.out, "the join")
    tool.pause()
    tool.popen.stdin.write(b"\n")
    tool.popen.stdin.flush()
    tool.wait_for(lambda: "done" in tool.out, "the work")
    tool.popen.send_signal(signal.SIGCONT)
    tool.popen.stdin.close()
    tool.finish()
    assert load("json")["losses"]


def test_a_child_forked_during_dlopen_can_take_the_loaders_lock(monkeypatch):
    monkeypatch.setenv("PLUGIN", build("frames.c", "-shared", "-fPIC", "-DPLUGIN=alpha",
                                       "-DBYTES=601", "-DCALLS=1"))
    inside("forks_in_dlopen")


@pytest.mark.parametrize("shell", ["{}; true", "exec env {}"])
def test_a_program_that_exits_without_joining_is_a_loss(shell):
    done = confined(EXPORTS, "sh", "-c", shell.format("LD_TRACE_LOADED_OBJECTS=1 /bin/true"))
    assert "true is not recorded" in done.err
    assert load("json")["losses"] == {"unseen": 1}


def test_a_file_that_cannot_be_run_is_not_opened():
    Path("data").write_text("text")
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_CLOEXEC)) as opened:
        assert libc.inotify_add_watch(opened.fileno(), b"data", IN_ACCESS) > 0
        confined(EXPORTS, "sh", "-c", "./data; true")
        assert not select.select([opened], [], [], 0)[0]


@pytest.mark.bpf
def test_an_unrelated_user_cannot_join_even_with_the_invitation(public_tool):
    lines = ["start", "run", "wait", *EXPORTS]
    tool = Process(TOOL, *PRELOAD, *(word for line in lines for word in ("-e", line)), "--",
                   "sh", "-c", "echo $MEMSCOPE_SESSION invited; cat", stdin=subprocess.PIPE)
    tool.wait_for(lambda: " invited" in tool.out, "the invitation")
    subprocess.run(["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env",
                    f"MEMSCOPE_SESSION={tool.out.split(' invited')[0].split()[-1]}",
                    f"LD_PRELOAD={public_tool / Path(LIBRARY).name}", public_tool / "inside",
                    "phases"], stdin=subprocess.DEVNULL, start_new_session=True, check=True)
    tool.popen.stdin.close()
    tool.finish()
    assert (value("live", "phases"), load("json")["losses"]) == (0, {})


@pytest.mark.bpf
def test_a_daemon_that_has_changed_its_user_can_join():
    whole_run(EXPORTS, build("inside.c"), "daemonizes", flags=PRELOAD)
    assert (value("live", "daemonizes"), load("json")["losses"]) == (1109, {})


def test_forged_threads_are_a_loss():
    done = confined(EXPORTS, build("forger.c", f"-I{ROOT}/libsrc"))
    assert "written over" in done.err
    assert load("json")["losses"] == {"unseen": 1}


def test_mlockall_leaves_the_librarys_memory_out():
    inside("locks_memory")
    assert (value("live", "keep", "locks_memory"), load("json")["losses"]) == (1117, {})


def test_a_service_that_locks_all_new_memory_does_not_lock_the_librarys():
    target = Target(build("confined.c"), "env", f"LD_PRELOAD={LIBRARY}", build("inside.c"),
                    "locks_future")
    target.release()
    target.wait_for(lambda: "locked" in target.out, "the lock")
    with Window([target.pid], EXPORTS, PRELOAD):
        target.release()
        target.wait_for(lambda: "kept" in target.out, "the block")
    assert value("live", "locks_future") == 1123
    target.work()


def test_a_target_that_scribbles_hurts_neither_side():
    assert "written over" in inside("scribbles").err
    assert "unseen" in load("json")["losses"]


def test_a_second_libc_is_a_loss():
    assert "dlmopen" in inside("second_libc").err
    assert load("json")["losses"] == {"unseen": 1}


@pytest.mark.parametrize("flags", [[], ["--sample-bytes", "1"]])
def test_calls_that_go_round_the_usual_search(flags, monkeypatch):
    monkeypatch.setenv("PLUGIN", build("frames.c", "-shared", "-fPIC", "-DPLUGIN=alpha",
                                       "-DBYTES=601", "-DCALLS=1"))
    inside("round_about", *flags)
    assert [stack.bytes for stack in folded("live") if stack.frames[0] == "round_about"] == [
        1039 + 1049 + 1051]
    assert (value("live", "alpha", "round_about"), load("json")["losses"]) == (601, {})


@pytest.mark.parametrize("call", ["dlmopen", "dlclose"])
def test_a_new_thread_does_not_wait_for_the_loaders_lock(call):
    confined(["export json json"], build("holds_loader.c"), call, "libz.so.1")
    assert load("json")["ended"] == {"status": 0}


def test_the_hooks_of_an_unloaded_allocator_stay_off_the_next_ones_functions():
    plugins = [build("replaced_heap.c", "-shared", "-fPIC", f"-DTHIRD={name}")
               for name in ("mi_zalloc", "ordinary")]
    confined(["assert alloc < 1M", "export json json"], build("replaced_heap.c"), *plugins)
    assert load("json")["ended"] == {"status": 0}


def test_a_killed_target_loses_nothing():
    confined(EXPORTS, build("inside.c"), "killed")
    assert (value("live", "killed"), load("json")["ended"]["signal"]) == (1069, 9)


def test_a_limit_on_the_address_space_leaves_room():
    confined(["export folded count --metric alloc-count", "export json json"], "sh", "-c",
             f"ulimit -v 20000; exec {build('inside.c')} busy")
    assert (value("count", "busy"), load("json")["losses"]) == (300007, {})


def test_a_command_that_was_never_released_ends_with_memscope():
    tool = Process(TOOL, *PRELOAD, "-e", "status", "-e", "shell touch held; sleep 60",
                   "--", "touch", "ran")
    tool.wait_for(Path("held").exists, "the hold")
    with open(os.pidfd_open(int(tool.out.split("Process ")[1].split()[0]))) as command:
        tool.popen.kill()
        assert select.select([command], [], [], 60)[0]
    assert not Path("ran").exists()


@pytest.fixture
def public_tool():
    """A copy that other users can run."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        for path in TOOL, LIBRARY, build("inside.c"), build("programs.c"):
            shutil.copy(path, folder)
        yield Path(folder)


@pytest.mark.bpf
def test_another_user_and_a_change_of_user(public_tool):
    programs = public_tool / "programs"
    for flags, wrapper in ((["--user", "nobody"], []),
                           ([], ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"])):
        Process(public_tool / "memscope", *PRELOAD, *flags, *(
            word for line in ["start", "run", "wait", *EXPORTS] for word in ("-e", line)),
            "--", *wrapper, programs, "spawn", programs, "hold").finish()
        assert_both_are_counted()


@pytest.mark.bpf
def test_only_the_user_of_a_service_and_root_may_attach(public_tool):
    def as_user(uid):
        return "setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"

    target = Target(*as_user(65534), "env", f"LD_PRELOAD={public_tool / Path(LIBRARY).name}",
                    public_tool / "inside", "phases")
    for uid, status in (1, 1), (65534, 0):
        Process(*as_user(uid), public_tool / "memscope", *PRELOAD, "-p", target.pid,
                "-e", "start").finish(status)
    with Window([target.pid], EXPORTS, PRELOAD):
        target.work()
    assert value("live", "phases") == 1 + 1087 + 1091


@pytest.mark.bpf
def test_a_service_in_a_container():
    target = Target("unshare", "--fork", "--kill-child", "--pid", "--ipc", "--net", "--mount-proc",
                    "env", f"LD_PRELOAD={LIBRARY}", build("inside.c"), "phases")
    pid = subprocess.check_output(["pgrep", "-P", str(target.pid)], text=True).strip()
    with Window([pid], EXPORTS, PRELOAD):
        target.work()
    assert (value("live", "phases", "main"), load("json")["losses"]) == (1 + 1087 + 1091, {})


def test_a_service_goes_on_while_memscope_is_stopped_and_is_then_recorded_again():
    target = Target(build("inside.c"), "busy_twice", LD_PRELOAD=LIBRARY)
    with Window([target.pid], EXPORTS, PRELOAD) as tool:
        assert "another memscope" in script(["start"], flags=[*PRELOAD, "-p", target.pid],
                                            status=1).err
        tool.pause()
        target.release()
        target.wait_for(lambda: "between" in target.out, "the work")
        tool.popen.send_signal(signal.SIGCONT)
    assert load("json")["losses"]
    os.unlink("finished")
    os.unlink("started")
    with Window([target.pid], EXPORTS, PRELOAD):
        target.work()
    assert (value("live"), load("json")["losses"]) == (1063, {})


def test_the_library_needs_only_libc_and_exports_no_telling_name():
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "-j", LIBRARY], text=True)
    libc = subprocess.check_output(["nm", "-D", "-j", "--without-symbol-versions",
                                    LIBRARIES / "libc.so.6"], text=True)
    assert set(symbols.split()) - set(libc.split()) == {"__asan_default_options"}
    headers = subprocess.check_output(["objdump", "-p", LIBRARY], text=True).splitlines()
    assert [line.split()[1] for line in headers if "NEEDED" in line] == ["libc.so.6"]
