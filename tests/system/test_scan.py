"""`memscope scan -p PID`: a heap that no window has seen."""
import errno
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from scans import (INDIRECT_BLOCKS, LOST_BLOCKS, LOST_BYTES, kilobytes, scan, table, totals,
                   working)
from support import CPU, ROOT, TOOL, Process, Target, build, cannot_run, memscope, states, until

JEMALLOC = {"LD_PRELOAD": "libjemalloc.so.2"}


def owners_on(suite):
    """targets/owners.c, built to run on that suite's libraries, and their folder."""
    fetch = subprocess.run([ROOT / "tests/system/fetch-allocators", suite],
                           capture_output=True, text=True)
    if fetch.returncode:
        cannot_run(f"cannot get the allocators of {suite}: {fetch.stderr}")
    folder = Path(fetch.stdout.strip())
    loader = next(folder.glob("ld-linux-*.so.*"))
    return build("owners.c", f"-Wl,-rpath,{folder},--dynamic-linker,{loader}"), folder


@pytest.fixture(params=["system", "static", "trixie", "sid"])
def owners(request):
    """The command line of targets/owners.c, on each of several versions of glibc."""
    if request.param == "system":
        return [build("owners.c")]
    if request.param == "static":
        # Its heap is at low addresses, where by chance some number would point into a block.
        return ["setarch", "--addr-no-randomize", build("owners.c", "-static")]
    return [owners_on(request.param)[0]]


def assert_runs_on(target):
    assert kilobytes(target.pid, "TracerPid") == 0
    target.release()
    target.finish()


def test_leaks_and_holders(owners):
    target = working(*owners, "owners")
    page = scan(target)
    found = totals()
    assert (found["leaked"], found["leaked-count"]) == (LOST_BYTES, LOST_BLOCKS)
    assert found["indirect-count"] == INDIRECT_BLOCKS
    holders = table("holder", "holder")
    assert (holders["settings"], holders["cursor"]) == (307 * 136, 3000)
    assert (holders["[leaked]"], holders["[anonymous memory]"]) == (LOST_BYTES, 4008)
    assert holders["[several roots]"] >= 2008 and "first_sharer" not in holders
    assert [size for name, size in holders.items() if name.startswith("[stack of")] == [5000]
    assert any(size >= 6008 for name, size in holders.items() if name.startswith("[TLS of"))
    assert re.search(r"-\[nearest to \w+_sharer\]",
                     memscope("report", "--view", "holders", "scan.pb.gz").out)
    assert sum(holders.values()) == found["live"]
    assert table("type", "type", "objects")["setting"] == 307
    assert "the whole heap of glibc" in page and len(page.splitlines()) <= 24
    assert_runs_on(target)


def test_other_arenas_and_ended_threads(owners):
    target = working(*owners, "threads")
    page = scan(target)
    found = totals()
    assert (found["leaked"], found["leaked-count"]) == (7000, 1)
    assert found["pinned"] == pytest.approx(1009 * 80016, rel=0.01)
    assert re.search(r"Cause: .* is heap-free", page)
    arenas = memscope("table", "scan.pb.gz", "resident").out
    assert re.search(r" 77\.\d MiB .* glibc arena 1\n", arenas)


def test_blocks_with_a_mapping_of_their_own(owners):
    scan(working(*owners, "mapped"))
    found, holders = totals(), table("holder", "holder")
    assert found["leaked-count"] == 2
    assert found["leaked"] == pytest.approx(2 << 20, abs=70000)
    assert holders["cursor"] == pytest.approx(2 << 20, abs=4096)
    assert holders["first_sharer"] == pytest.approx(5 << 20, abs=4096)


@pytest.mark.parametrize("scenario, kept", [("own_sbrk", 10), ("blocked_brk", 31)])
def test_a_main_arena_in_pieces(owners, scenario, kept):
    scan(working(*owners, scenario))
    assert totals()["leaked"] == 200
    assert table("size", "size", "net_count")["100008 B"] == kept


def test_what_a_stack_shares_with_a_global_goes_by_the_global():
    scan(working(build("owners.c"), "also_on_stack"))
    tree = memscope("report", "--view", "holders", "scan.pb.gz").out
    assert "[nearest to first_sharer]" in tree and "[nearest to [stack" not in tree


def test_a_block_that_only_epoll_holds_is_not_leaked():
    scan(working(build("owners.c"), "in_epoll"))
    assert totals()["leaked"] == 0 and table("holder", "holder")["[epoll]"] == 3000


@pytest.mark.parametrize("env", [{}, JEMALLOC], ids=["glibc", "jemalloc"])
def test_a_busy_program_has_no_false_leak(env):
    target = working(build("owners.c"), "busy", **env)
    for _ in range(10):
        scan(target)
        assert totals()["leaked"] == 0


def on_jemalloc(suite, scenario, **env):
    """Debian 13's was built for 57-bit addresses, and has another radix tree."""
    program, folder = (build("owners.c"), "") if suite == "system" else owners_on(suite)
    return working(program, scenario, LD_LIBRARY_PATH=str(folder), **JEMALLOC, **env)


@pytest.mark.parametrize("suite", ["system", "trixie"])
def test_jemalloc_without_a_window(suite):
    page = scan(on_jemalloc(suite, "owners"))
    found, holders = totals(), table("holder", "holder")
    assert "the whole heap of jemalloc" in page
    assert (found["leaked-count"], found["indirect-count"]) == (LOST_BLOCKS, INDIRECT_BLOCKS)
    assert (found["leaked"], holders["settings"]) == (211 * 224 + 503 * 112 + 202 * 64, 307 * 160)


@pytest.mark.parametrize("suite", ["system", "trixie"])
def test_jemalloc_keeps_free_heap(suite):
    page = scan(on_jemalloc(suite, "fragments", MALLOC_CONF="dirty_decay_ms:-1"))
    parts = table("resident", "part")
    assert parts["heap-free"] == pytest.approx(503 * 16 * 4096, rel=0.02)
    assert parts["heap-used"] < 300000 and "purge" in page


def test_an_unknown_heap_is_not_called_empty():
    target = working(build("owners.c"), "owners", LD_PRELOAD="libtcmalloc_minimal.so.4")
    page = " ".join(scan(target).split())
    assert "only a window's blocks can be found in the heap of tcmalloc" in page
    assert "Leaked" not in page and "heap-free" not in table("resident", "part")
    assert "data was lost" in memscope("assert", "scan.pb.gz", "leaked == 0", status=3).err


def test_types_from_vtables_and_pointers():
    scan(working(build("typed_heap.cc"), "objects"))
    objects = table("type", "type", "objects")
    wanted = {"Circle": 105, "Square": 106, "Point": 1009, "Account in std::_Rb_tree_node": 307,
              "Session in std::__detail::_Hash_node": 401, "Job in std::_List_node": 53,
              "char in std::string": 307 * 56}
    assert {name: objects.get(name) for name in wanted} == wanted
    assert "Header" not in objects and "Shape" not in objects
    tree = memscope("report", "scan.pb.gz", "--view", "holders").out
    assert re.search(r"614  accounts\n.*`-Account\n.* 307 +`-char\n", tree)


@pytest.mark.parametrize("flags", [["-s"], ["-s", "-no-pie"], ["-g0", "-fno-rtti"]], ids=" ".join)
def test_vtables_without_debug_info(flags):
    scan(working(build("typed_heap.cc", *flags), "objects"))
    objects = table("type", "type", "objects")
    assert (objects["Circle"], objects["Square"], len(objects)) == (105, 106, 3)


def test_the_parts_add_up_and_trim_gives_what_was_promised():
    target = Target(build("owners.c"), "trimmed")
    target.release()
    target.wait_for(lambda: "fragmented" in target.out, "fragments")
    page, before = scan(target), kilobytes(target.pid, "Rss", "smaps_rollup")
    parts = table("resident", "part")
    assert sum(parts.values()) == before << 10
    assert parts["heap-free"] == pytest.approx(503 * 16 * 4016, rel=0.01)
    promised = float(re.search(r"malloc_trim\(0\) would give back (\S+) MiB", page)[1])
    target.work()
    given = before - kilobytes(target.pid, "Rss", "smaps_rollup")
    assert given / 1024 == pytest.approx(promised, abs=0.3)
    scan(target, "after.pb.gz")
    change = memscope("diff", "scan.pb.gz", "after.pb.gz", "--view", "overview").out
    assert re.search(r"-2\d\.\d MiB .* heap-free", change)


def test_no_page_is_made_resident():
    target = working(build("owners.c"), "untouched")
    before = kilobytes(target.pid, "Rss", "smaps_rollup"), kilobytes(target.pid, "VmPTE")
    scan(target)
    assert (kilobytes(target.pid, "Rss", "smaps_rollup"), kilobytes(target.pid, "VmPTE")) == before
    assert totals()["live"] > 264 << 20
    assert totals()["resident"] == pytest.approx(8 << 20, abs=4 << 20)


def test_pages_that_a_child_shares_stay_shared():
    target = working(build("owners.c"), "shares_with_child")
    scan(target)
    assert kilobytes(target.pid, "Shared_Dirty", "smaps_rollup") >= 8 << 10
    assert totals()["resident"] >= 8 << 20


@pytest.mark.parametrize("scenario", ["waits", "signals"])
def test_no_wait_is_cut_short_and_no_signal_lost(scenario):
    target = working(build("owners.c"), scenario)
    for _ in range(5):
        scan(target)
    assert_runs_on(target)


def test_a_stopped_process_stays_stopped():
    target = working(build("owners.c"), "owners")
    os.kill(target.pid, signal.SIGSTOP)
    until(lambda: states(target.pid) == {"T"}, "the stop")
    scan(target)
    assert totals()["leaked"] == LOST_BYTES
    until(lambda: states(target.pid) == {"T"}, "the stop to go on")
    os.kill(target.pid, signal.SIGCONT)
    assert_runs_on(target)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_the_target_runs_on_whatever_happens_to_memscope(blow):
    target = working(build("owners.c"), "threads")

    def strike():
        """False if the scan was too quick to be caught."""
        scanner = Process(TOOL, "scan", "-p", target.pid, "--max-pause", "1s")
        while scanner.status is None and not kilobytes(target.pid, "TracerPid"):
            pass
        scanner.popen.send_signal(blow)
        return scanner.status is None

    until(strike, "a pause")
    until(lambda: not kilobytes(target.pid, "TracerPid"), "the release")
    assert_runs_on(target)


@pytest.mark.skipif(CPU != "x86_64", reason="ptrace cannot restart these calls on arm64")
@pytest.mark.parametrize("scenario, call, is_signalled, status", [
    ("in_epoll_wait", "232", False, 0), ("in_epoll_wait", "232", True, errno.EINTR),
    ("in_sigwaitinfo", "128", True, 0), ("in_recv", "45", True, errno.EINTR)])
def test_a_wait_goes_on(scenario, call, is_signalled, status):
    def waits():
        return Path(f"/proc/{target.pid}/syscall").read_text().split()[0] == call

    target = Target(build("waiters.c"), scenario)
    target.release()
    target.wait_for(waits, "the wait")
    scan(target)
    until(lambda: target.status is not None or waits(), "the restart")
    assert target.status is None
    if is_signalled:
        target.popen.send_signal(signal.SIGUSR1)
    else:
        target.release()
    target.finish(status)


def test_past_the_longest_pause_the_target_runs_on():
    target = working(build("owners.c"), "threads")
    refusal = memscope("scan", "-p", target.pid, "--max-pause", "0.01ms", status=1).err
    assert "raise --max-pause" in refusal
    assert_runs_on(target)


def test_it_refuses_before_its_cgroup_runs_out(small_cgroup):
    target = working(build("owners.c"), "many")
    enter = f'echo $$ >{small_cgroup}/cgroup.procs; exec "$@"'
    refused = Process("sh", "-c", enter, "sh", TOOL, "scan", "-p", target.pid).finish(1)
    assert "the scan needs more than" in refused.err
    assert_runs_on(target)


def test_a_corrupt_heap_is_an_error():
    target = working(build("owners.c"), "overflow")
    refusal = memscope("scan", "-p", target.pid, status=1).err
    assert "the heap does not add up" in refusal and "0x4141414141414141" in refusal
    assert_runs_on(target)


def test_mistakes_name_their_remedy():
    target = working(build("owners.c"), "owners")
    assert "-p PID" in memscope("scan", "./job", status=2).err
    assert "no process" in memscope("scan", "-p", 2**22 + 1, status=1).err
    memscope("scan", "-p", target.pid, "--output", "no/such/folder", status=1)
    scan(target)
    assert "--process" in memscope("table", "scan.pb.gz", "holder", "--focus", "x", status=1).err
    assert "peak" in memscope("report", "scan.pb.gz", "--metric", "peak", status=1).err
