"""The totals are exact, and what cannot be recorded is said."""
import os

import pytest

from session import load
from support import PAGE, build, cannot_run, folded, under, whole_run

pytestmark = [pytest.mark.bpf, pytest.mark.source("bpf", "auto")]


def value(path, *names):
    return under(folded(path), *names)[0]


@pytest.mark.guest
def test_each_call_counts_once_with_its_whole_stack():
    whole_run(["export folded live", "export folded count --metric alloc-count",
               "export folded mapped --kind mmap", "export json json",
               "export folded mappings --kind mmap --metric live-count"],
              build("counting.c"), "all")
    family = [101, 3 * 103, 107, 109, 5 * 113, 127, 128, 131, 137, 139, 5000011]
    assert value("live", "family", "all", "main") == sum(family)
    assert value("count", "family") == len(family) + 1
    assert (value("live", "failures"), value("count", "failures")) == (5003, 2)
    assert (value("live", "pass_around"), value("count", "pass_around")) == (0, 8 * 1009)
    assert value("live", *["descend"] * 301, "deep", "main") == 2011
    assert value("mapped", "mappings") == (14 + 307) * PAGE
    assert value("mappings", "mappings") == 2
    assert value("mapped", "family") == value("mapped", "failures") == 0
    assert load("json")["losses"] == {}


def test_tens_of_thousands_of_threads_come_and_go():
    whole_run(["export folded out", "export json json", "table thread --format json --output rows"],
              build("counting.c"), "short_threads", flags=["--max-threads", "64"])
    assert value("out", "keep_one") == 2503 * 8 * 47
    assert load("json")["exact"]


@pytest.mark.parametrize("rseq", [1, 0])
def test_frees_on_another_cpu_are_counted(rseq, monkeypatch):
    if len(os.sched_getaffinity(0)) < 2:
        cannot_run("it needs two CPUs")
    monkeypatch.setenv("GLIBC_TUNABLES", f"glibc.pthread.rseq={rseq}")
    whole_run(["table caller --format json --output rows"], build("counting.c"), "migrates")
    assert [(row["hit"], row["temporary"], row["pingpong"]) for row in load("rows")
            if row["callsite"].startswith("migrates")] == [(1010, 1010, 101)]


def test_another_threads_block_at_the_same_address_is_no_temporary():
    whole_run(["export folded all --metric alloc-count", "export folded out --metric temporary"],
              build("counting.c"), "swaps")
    assert (value("all", "swap_blocks"), value("out", "swap_blocks")) == (2 * 503, 0)


@pytest.mark.guest
@pytest.mark.parametrize("scenario", ["handler_allocates", "handler_allocates_on_a_lower_stack"])
def test_a_handlers_call_counts_beside_the_call_that_it_has_interrupted(scenario):
    whole_run(["export folded out", "export json json"], build("counting.c"), scenario)
    size = 7 * 65536
    assert value("out", "on_fault") == 2 * 509
    assert value("out") == 2 * 509 + size // 2 + 4 * size + (size - 3) + (size - 5)
    assert set(load("json")["losses"]) <= {"unwinding"}


@pytest.mark.parametrize("flags", [pytest.param([], marks=pytest.mark.guest),
                                   ["--sample-bytes", "4K"]])
def test_a_block_is_freed_after_a_handler_has_jumped_out_of_its_resize(flags):
    whole_run(["export folded out", "export json json"], build("counting.c"), "handler_jumps_out",
              flags=flags)
    assert sum(stack.bytes for stack in folded("out")
               if stack.frames[0] == "abandon_a_resize") == 4 * 7 * 65536
    assert set(load("json")["losses"]) <= {"unwinding"}


@pytest.mark.source("bpf")
def test_a_call_that_is_left_by_longjmp_hides_no_later_one():
    whole_run(["export folded out"], build("counting.c"), "jumps_out",
              flags=["--allocator", "pool_get(size)"])
    assert value("out", "descend", "jumps_out") == 2011
    assert value("out", "jumps_out") == 2011 + 53


@pytest.mark.source("bpf")
def test_a_wrapper_resizes_a_block_that_it_did_not_make():
    whole_run(["export folded out"], build("counting.c"), "wraps",
              flags=["--allocator", "wrapped_realloc(ptr, size)"])
    assert [(stack.bytes, stack.frames[0]) for stack in folded("out")] == [(997, "wraps")]


def test_stacks_beyond_the_table_keep_their_bytes():
    done = whole_run(["export folded out", "export json json"], build("counting.c"), "many_stacks",
                     flags=["--max-stacks", "100"])
    assert (value("out", "branch"), value("out", "[lost]")) == (100 * 23, 1948 * 23)
    assert load("json")["losses"] == {"stacks": 1948}
    assert "--max-stacks" in done.err


def test_blocks_beyond_the_table_are_counted_as_lost():
    done = whole_run(["export folded out", "export json json"], build("counting.c"), "many_stacks",
                     flags=["--max-allocations", "1000"])
    assert value("out") == 1000 * 23
    assert load("json")["losses"] == {"blocks": 1048}
    assert "--max-allocations" in done.err


@pytest.mark.source("bpf")
def test_a_full_ring_costs_stacks_and_no_bytes():
    whole_run(["export folded out", "export json json"], build("counting.c"), "deeper",
              flags=["--ring-size", "4096", "--max-depth", "1000"])
    assert value("out", "[lost]") == 2011
    assert load("json")["losses"] == {"stack-events": 1}


def test_a_stack_that_is_too_deep_is_cut_and_said_to_be():
    done = whole_run(["export folded out", "export json json"], build("counting.c"), "deep",
                     flags=["--max-depth", "50"])
    assert [(s.bytes, s.frames) for s in folded("out")] == [
        (2011, ["descend"] * 50 + ["[truncated]"])]
    assert load("json")["losses"] == {"truncated": 1}
    assert "--max-depth" in done.err
