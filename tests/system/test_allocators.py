"""Each allocator is found without being named, and counted exactly."""
import subprocess
from pathlib import Path

import pytest

import heaps
from heaps import live_bytes
from support import TOOL, Process, Target, build, folded, until

pytestmark = pytest.mark.bpf


@pytest.mark.parametrize("allocator", [
    "glibc", "jemalloc", "tcmalloc", "mimalloc"])
def test_every_entry_point_counts_once_and_bad_alloc_is_caught(allocator):
    heaps.run(heaps.linked_with(allocator), f"on_{allocator}")
    heaps.assert_totals(allocator)


@pytest.mark.parametrize("allocator, flags", [
    ("glibc", ["-static"]), ("jemalloc", ["-static-libstdc++", "-l:libjemalloc_pic.a"])])
def test_an_allocator_inside_the_program(allocator, flags):
    heaps.run(heaps.program(*flags), "on_glibc")
    heaps.assert_totals(allocator, own_functions=False)


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_musl(flags):
    heaps.run(build("sampled.c", *flags, compiler="musl-gcc"), "few")
    assert live_bytes("few", "main") == 101 * 1051


def test_pools_that_throw_catch_and_end_in_memset():
    done = heaps.run(heaps.program(), "pools", "--allocator", "pool_get(_, count, size)",
                     "--allocator", "pool_try(_, size)", "--allocator", "pool_put(_, ptr)")
    assert "missed" not in done.err
    assert sum(stack.bytes for stack in folded("live")
               if stack.frames[0] == "pools") == 1031 + 1033 + 5003


def test_an_allocator_loaded_after_we_attach():
    target = Target(heaps.program(), "loaded_late")
    tool = Process(TOOL, "-i", "-p", target.pid, stdin=subprocess.PIPE, bufsize=0)

    def status_lists(allocator):
        answers = tool.out.count("Losses")
        tool.popen.stdin.write(b"status\n")
        tool.wait_for(lambda: tool.out.count("Losses") > answers, "the status")
        return allocator in tool.out

    tool.popen.stdin.write(b"start\n")
    assert status_lists("glibc") and not status_lists("mimalloc")
    target.release()
    until(lambda: status_lists("mimalloc"), "the new allocator")
    target.popen.stdin.close()
    tool.popen.communicate(b"wait\nexport folded live\n")
    assert ";main;loaded_late 1039\n" in Path("live").read_text()


def test_a_stripped_static_program_is_explained():
    subprocess.run(["strip", heaps.program("-static"), "-o", "stripped"], check=True)
    tool = Process(TOOL, "-p", Target("./stripped").pid, "-e", "start")
    until(lambda: tool.status is not None, "the tool's end")
    assert "no allocator" in tool.err.lower() and "--allocator" in tool.err
