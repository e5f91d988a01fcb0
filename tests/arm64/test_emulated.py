"""memscope on arm64. Each start of it takes long in the emulator, so there are few."""
import os
import shlex

import pytest

import heaps
from profiles import FORMAT_2, LEDGER_TOTALS
from scans import LOST_BLOCKS, LOST_BYTES
from session import load
from support import ROOT, SOURCES, Process, build, folded, last_report, memscope, script, under
from support import whole_run

SIGNED = "-mbranch-protection=standard"
SQL = "CREATE TABLE t AS SELECT hex(zeroblob(value)) FROM generate_series(1, 500)"
PYTHON = """import os
def keep(): return bytearray(1000003)
def work(): return keep()
kept = work()
os._exit(0)
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def in_guest(commands):
    return Process(ROOT / "tests/arm64/in-guest", "bash", "-ec", commands).finish()


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A folder for each source and program. One memscope runs them all, to compile BPF once."""
    top = tmp_path_factory.mktemp("runs")
    (top / "job.py").write_text(PYTHON)
    programs = {"sqlite": ["sqlite3", "-init", "/dev/null", ":memory:", SQL],
                "frames": [build("frames.c", SIGNED), "all"],
                "handler": [build("counting.c", SIGNED), "handler_allocates"],
                "jemalloc": [heaps.linked_with("jemalloc"), "on_jemalloc"],
                "musl": [build("roots.c", compiler="musl-gcc"), "everywhere"],
                "python": ["/usr/bin/python3.11", "-IS", str(top / "job.py")],
                "ledger": [build("ledger.c", SIGNED), "day"]}
    plugins = {name.upper(): build("frames.c", SIGNED, "-shared", "-fPIC", "-DCALLS=1",
                                   f"-DPLUGIN={name}", f"-DBYTES={size}")
               for name, size in (("alpha", 601), ("beta", 907))}
    for source, flags in SOURCES.items():
        commands = []
        for name, argv in programs.items():
            (folder := top / source / name).mkdir(parents=True)
            commands += [f"launch {shlex.join(argv)}", "start", "run", "wait", "stop",
                         f"export folded {folder}/live", f"export json {folder}/json",
                         f"export folded {folder}/alloc --metric alloc",
                         f"export folded {folder}/mapped --kind mmap", f"save {folder}/saved",
                         f"table type --format json --output {folder}/types"]
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(top / source)
            script(commands, flags=flags, env={**os.environ, **plugins})
    return top


@pytest.fixture(params=SOURCES)
def whole_stacks(request, runs, monkeypatch):
    """Goes to a program's results by one source, and gives its live stacks."""
    def enter(name):
        monkeypatch.chdir(runs / request.param / name)
        assert (load("json")["source"], load("json")["losses"]) == (request.param, {})
        assert [stack for stack in folded("alloc") if "[truncated]" in stack.frames] == []
        return folded("live")

    return enter


def test_whole_stacks_in_sqlite(whole_stacks):
    whole_stacks("sqlite")
    assert len({stack.frames[-1] for stack in folded("alloc")}) == 1
    assert sum("sqlite3_step" in stack.frames for stack in folded("alloc")) > 40


def test_both_sources_agree_on_sqlite(runs):
    bpf, preload = (sorted(stack for stack in folded(runs / source / "sqlite/alloc")
                           if "sqlite3_step" in stack.frames) for source in SOURCES)
    assert bpf == preload


def test_signed_return_addresses_a_signal_frame_and_other_awkward_frames(whole_stacks):
    assert " paca " in in_guest("cat /proc/cpuinfo").out
    stacks = whole_stacks("frames")
    for size, *chain in [(2003, "leaf", "compare"),
                         (2017, "leaf", "variable_frame", "aligned_frame", "large_frame"),
                         (2027, "leaf", "handler", "raise", "on_other_stack"),
                         (2039, "leaf", "jitted", "run_jit"),
                         (3 * 601, "alpha", "plugin_init", "use_plugin"),
                         (3 * 907, "beta", "plugin_init", "use_plugin")]:
        assert under(stacks, *chain, "all", "main")[0] == size, chain
    assert under(stacks, "leaf", "fibre")[0] == 2029
    assert under(stacks, "leaf", "coroutine")[0] == 2053


@pytest.mark.parametrize("source", SOURCES)
def test_a_handlers_call_counts_beside_the_call_that_it_has_interrupted(runs, source):
    stacks, size = folded(runs / source / "handler/live"), 7 * 65536
    assert under(stacks, "on_fault")[0] == 2 * 509
    assert under(stacks)[0] == 2 * 509 + size // 2 + 4 * size + (size - 3) + (size - 5)


def test_an_exception_is_thrown_through_jemallocs_operator_new(whole_stacks):
    whole_stacks("jemalloc")
    heaps.assert_totals("jemalloc")


def test_musl_has_roots(whole_stacks):
    stacks = whole_stacks("musl")
    assert under(stacks, "leaf", "middle", "chain", "main")[0] == 3001
    assert under(stacks, "leaf", "middle", "in_thread")[0] == 3011


def test_python_frames(whole_stacks):
    assert under(whole_stacks("python"), "keep", "work", "Py_BytesMain")[0] == 1000004


def test_a_type(whole_stacks):
    whole_stacks("ledger")
    assert {row["type"]: row["bytes"] for row in load("types")}["account"] == 2424


def test_a_scan():
    in_guest(f"""coproc {build("owners.c", SIGNED)} owners
                 read -u ${{COPROC[0]}}; echo -n x >&${{COPROC[1]}}; read -u ${{COPROC[0]}}
                 {os.environ["GUEST_TOOL"]} -p $COPROC_PID -e scan -e 'export json json' \\
                     -e 'table holder --format json --output holders'
                 kill $COPROC_PID""")
    totals = load("json")["totals"]
    assert (totals["leaked"], totals["leaked-count"]) == (LOST_BYTES, LOST_BLOCKS)
    holders = {row["holder"]: row["bytes"] for row in load("holders")}
    assert holders["settings"] == 307 * 136
    assert [size for name, size in holders.items() if name.startswith("[stack of")] == [5000]
    assert any(size >= 6008 for name, size in holders.items() if name.startswith("[TLS of"))


def test_the_kernels_slab_and_pages():
    whole_run(["export folded slab --metric alloc-count",
               "export folded page --kind page --metric alloc-count"],
              build("kernel_work.c"), "all",
              flags=["--kernel", "--max-allocations", "400000", "--max-stacks", "40000"])
    assert under(folded("slab"), "do_eventfd", "open_counters", "all", "main")[0] >= 307
    assert 211 <= under(folded("page"), "touch_pages", "all", "main")[0] <= 220
    assert not any("bpf" in frame for stack in folded("slab") for frame in stack.frames)
    assert under(folded("slab"), "tcp_connect", "talk_to_self")[0] > 0
    assert under(folded("slab"), "net_rx_action")[0] == 0  # an interrupt's work


def test_memleaks_mode_under_threads():
    stacks = last_report(memscope("-T", 100, "-o", 0, "-c", build("counting.c") + " all", 1000).out)
    family = [101, 3 * 103, 107, 109, 5 * 113, 127, 128, 131, 137, 139, 5000011]
    assert under(stacks, "family", "all", "main") == (sum(family), len(family))
    assert under(stacks, "failures") == (5003, 1)
    assert under(stacks, "pass_around") == (0, 0)
    assert under(stacks, *["descend"] * 301, "deep", "main") == (2011, 1)


def test_a_call_that_is_left_by_longjmp_hides_no_later_one():
    whole_run(["export folded out"], build("counting.c", SIGNED), "jumps_out",
              flags=["--allocator", "pool_get(size)"])
    assert under(folded("out"), "descend", "jumps_out")[0] == 2011
    assert under(folded("out"), "jumps_out")[0] == 2011 + 53


def test_a_profile_that_was_saved_on_x86_64():
    script([f"open {FORMAT_2}", "export json json"])
    for key, value in LEDGER_TOTALS.items():
        assert key.startswith("at-exit") or load("json")["totals"][key] == value


@pytest.mark.parametrize("name", ["output_test", "window_test"])
def test_unit_tests_that_need_a_real_kernel(name):
    done = in_guest(f"TMPDIR=/dev/shm {ROOT}/build/arm64/tests/{name} 2>&1")
    assert "PASSED" in done.out and "SKIPPED" not in done.out
