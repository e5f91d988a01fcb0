"""--sample-bytes. With a period of 1, every block here is sampled and weighs its own size."""
import json
import signal
import subprocess
from pathlib import Path

import pytest

import heaps
from heaps import LIBRARIES, live_bytes
from support import TOOL, Process, Target, build, script, whole_run

pytestmark = pytest.mark.bpf

SAMPLER = str(Path(TOOL).resolve().with_name("libmemscope_sampler.so"))
EVERY_BLOCK = ["--sample-bytes", "1"]

REGROWN = """#include <stdlib.h>
int main(void)
{
    void *block = malloc(100003), *fence = malloc(1009);

    block = reallocarray(block, 2, 100003); /* moves */
    block = reallocarray(block, 3, 10007);  /* stays */
    return reallocarray(block, 1L << 60, 1) || !fence;
}"""


@pytest.mark.parametrize("allocator", LIBRARIES)
def test_every_entry_point_is_wrapped_once_and_bad_alloc_passes(allocator):
    heaps.run(heaps.linked_with(allocator), f"on_{allocator}", *EVERY_BLOCK)
    heaps.assert_totals(allocator)
    assert "sampler" not in Path("live").read_text()


def test_before_main_and_across_threads_forks_signals_and_plugins():
    heaps.run(build("sampled.c"), "hard_places", *EVERY_BLOCK)
    assert live_bytes("early") == 4093
    assert live_bytes("pass_around") == 8 * 2000 * 1103
    assert live_bytes("keep", "forks") == 1049 + 31 * 100 * 2000
    assert ";plugin 1061\n" in Path("live").read_text()


def test_a_resize_within_a_resize_is_one_free_and_then_one_allocation():
    """glibc's reallocarray calls realloc, so both wrappers see the block."""
    subprocess.run(["gcc", "-xc", "-", "-o", "regrown"], input=REGROWN, text=True, check=True)
    whole_run(["export folded live", "export folded peak --metric peak"], "./regrown",
              flags=EVERY_BLOCK)
    assert live_bytes("main") == 1009 + 3 * 10007
    assert live_bytes("main", path="peak") == 1009 + 2 * 100003


@pytest.mark.parametrize("compiler, flags", [("musl-gcc", []), ("gcc", ["-static", "-w"])])
def test_programs_that_glibc_does_not_load(compiler, flags):
    heaps.run(build("sampled.c", *flags, compiler=compiler), "few", *EVERY_BLOCK)
    assert live_bytes("few", "main") == 101 * 1051


@pytest.mark.parametrize("sanitizer", ["address", "leak"])
def test_a_sanitized_program_starts_behind_the_library(sanitizer):
    target = Target(build("sampled.c", f"-fsanitize={sanitizer}"), "few", LD_PRELOAD=SAMPLER)
    target.work()
    assert target.err == ""


def test_estimates_are_unbiased_whatever_the_sizes_and_threads():
    """Each total has a standard error under 1.5%, so chance never takes it 10% off."""
    whole_run(["export folded live", "export folded all --metric alloc", "export json json"],
              build("sampled.c"), "mixture", flags=["--sample-bytes", "5000"])
    for function in ("small", "middling", "fleeting", "brief_thread"):
        assert live_bytes(function, path="all") == pytest.approx(24e6, rel=0.1), function
    assert live_bytes("fleeting") == 0
    assert json.loads(Path("json").read_text())["exact"] is False


def watch(target, period):
    tool = Process(TOOL, "-p", target.pid, "--sample-bytes", period, "-e", "start",
                   "-e", "shell echo started; read line", "-e", "export folded live",
                   stdin=subprocess.PIPE)
    tool.wait_for(lambda: "started" in tool.out, "the window")
    return tool


def has_joined(target):
    return "memscope-channel" in Path(f"/proc/{target.pid}/maps").read_text()


def test_a_service_goes_idle_when_the_tool_is_killed_and_takes_a_new_rate():
    target = Target(build("sampled.c"), "rounds", LD_PRELOAD=SAMPLER)
    tool = watch(target, "1G")
    assert not has_joined(target)
    target.release()
    target.wait_for(lambda: "first" in target.out, "the first round")
    assert has_joined(target)
    tool.popen.send_signal(signal.SIGKILL)
    tool.popen.wait()

    tool = watch(target, "1")
    target.release()
    target.wait_for(lambda: "second" in target.out, "the second round")
    tool.popen.communicate(b"\n")
    assert live_bytes("keep", "rounds", "main") == 101 * 1051


def test_bpf_sees_through_an_idle_library():
    target = Target(heaps.program(), "on_jemalloc", LD_PRELOAD=f"{SAMPLER} libjemalloc.so.2")
    tool = Process(TOOL, "--source", "bpf", "-p", target.pid, "-e", "start",
                   "-e", "shell echo started", "-e", "wait",
                   *(word for command in heaps.EXPORTS for word in ("-e", command)))
    tool.wait_for(lambda: "started" in tool.out, "the window")
    target.popen.stdin.close()
    tool.finish()
    heaps.assert_totals("jemalloc")


def test_a_process_without_the_library_is_told_the_cost():
    target = Target(build("sampled.c"), "few")
    assert "LD_PRELOAD" in script(["start"], flags=["-p", target.pid, *EVERY_BLOCK]).err
