"""Stacks are whole in code that is built as distributions build it."""
import os
import shutil
import signal

import pytest

from session import Window, load
from support import TARGETS, Target, build, folded, go, under, whole_run

pytestmark = pytest.mark.bpf


@pytest.mark.parametrize("flags", [pytest.param([], marks=pytest.mark.guest),
                                   ["-fno-omit-frame-pointer", "-no-pie"]])
def test_awkward_frames(flags):
    plugins = {name.upper(): build("frames.c", "-shared", "-fPIC", f"-DPLUGIN={name}",
                                   f"-DBYTES={size}", "-DCALLS=1")
               for name, size in (("alpha", 601), ("beta", 907))}
    target = Target(build("frames.c", *flags), "all", **plugins)
    with Window([target.pid], ["export folded out", "export json json"]):
        target.work()
    os.unlink(f"/tmp/perf-{target.pid}.map")
    stacks = folded("out")
    for size, *chain in [(2003, "leaf", "compare"),
                         (2017, "leaf", "variable_frame", "aligned_frame", "large_frame"),
                         (2027, "leaf", "handler", "on_other_stack"),
                         (2039, "leaf", "jitted", "run_jit"),
                         (3 * 601, "alpha", "plugin_init", "use_plugin"),
                         (3 * 907, "beta", "plugin_init", "use_plugin")]:
        assert under(stacks, *chain, "all", "main")[0] == size, chain
    assert under(stacks, "leaf", "fibre")[0] == 2029
    assert under(stacks, "leaf", "coroutine")[0] == 2053
    assert load("json")["losses"] == {}


@pytest.mark.parametrize("ring, losses", [("64M", set()), ("32K", {"stack-events"})])
def test_a_burst_in_a_library_that_is_not_known_yet(ring, losses):
    """The tool is paused, so every stack has to be copied."""
    plugin = build("frames.c", "-shared", "-fPIC", "-DPLUGIN=alpha", "-DBYTES=601", "-DCALLS=503")
    target = Target(build("frames.c"), "load_from_afar", ALPHA=plugin)
    with Window([target.pid], ["export folded out", "export json json"],
                ["--ring-size", ring]) as tool:
        tool.popen.send_signal(signal.SIGSTOP)
        target.work()
        tool.popen.send_signal(signal.SIGCONT)
    assert set(load("json")["losses"]) == losses
    chain = ["[lost]"] if losses else ["alpha", "load_from_afar", "main"]
    assert 503 * 601 <= under(folded("out"), *chain)[0] < 503 * 601 + (10000 if losses else 1)


def test_a_stack_goes_on_from_c_into_go():
    go("build", "-o", "calls_c", TARGETS / "calls_c.go")
    whole_run(["export folded out", "export json json"], "./calls_c")
    assert under(folded("out"), "keep", "main.callC", "main.main", "runtime.main")[0] == 101 * 1009
    assert load("json")["losses"] == {}


def test_a_thousand_frames():
    whole_run(["export folded out"], build("counting.c"), "deeper", flags=["--max-depth", "4096"])
    assert under(folded("out"), *["descend"] * 901, "deeper", "main")[0] == 2011


def test_files_that_were_replaced_on_disk():
    program = os.path.abspath(shutil.copy(build("counting.c"), "service"))
    library = shutil.copy("/lib/x86_64-linux-gnu/libc.so.6", ".")
    target = Target(program, "deep", LD_LIBRARY_PATH=os.getcwd())
    for path in (program, library):
        os.unlink(path)
        shutil.copy("/bin/true", path)
    with Window([target.pid], ["export folded out"]):
        target.work()
    assert under(folded("out"), "descend", "deep", "main", "__libc_start_main")[0] == 2011
