"""The kernel's allocators."""
import pytest

from session import Window, load
from support import (PAGE, TOOL, Process, Target, build, folded, last_report, memscope, script,
                     under, whole_run)

pytestmark = pytest.mark.bpf

SMALL = ["--kernel", "--max-allocations", "400000", "--max-stacks", "40000"]


def counters(path):
    return [row for row in load(path) if row["callsite"].startswith("do_eventfd+")]


@pytest.mark.guest
@pytest.mark.verifier
def test_what_one_process_causes():
    target = Target(build("kernel_work.c"), "all")
    with Window([target.pid], ["table caller --format json --output callers",
                               "table alloc --format json --output pointers",
                               "table type --format json --output caches",
                               "table caller --kind page --sort gfp,order,migtype --output pages",
                               "export folded slab --metric live-count",
                               "export folded all --metric alloc-count",
                               "export folded page --kind page --metric live-count"],
                SMALL, "start --pointers"):
        target.work()
    [row] = counters("callers")
    assert (row["hit"], row["net"] * 307) == (307, row["bytes"] * 206)
    for key in ("hit", "bytes", "net"):
        assert sum(r[key] for r in load("pointers")) == sum(r[key] for r in load("callers"))
    assert "filp" in {row["type"] for row in load("caches")}
    assert under(folded("slab"), "do_eventfd", "open_counter", "open_counters", "main")[0] >= 206
    assert 211 <= under(folded("page"), "touch_pages", "all", "main")[0] <= 220
    assert not any("bpf" in frame for stack in folded("slab") for frame in stack.frames)
    assert under(folded("all"), "tcp_connect", "talk_to_self")[0] > 0
    assert under(folded("all"), "net_rx_action")[0] == 0
    assert under(folded("all"), "copy_process", "make_thread", "all", "main")[0] > 0
    with open("pages") as pages:
        assert "GFP_HIGHUSER_MOVABLE" in pages.read()


@pytest.mark.guest
def test_the_whole_kernel():
    target = Target(build("kernel_work.c"), "all")
    with Window([], ["table caller --format json --output callers",
                     "export folded all --metric alloc-count",
                     "table thread --format json --output threads"], SMALL) as tool:
        target.work()
    assert sum(row["hit"] for row in counters("callers")) >= 307
    assert under(folded("all"), "net_rx_action")[0] > 0
    tids = {row["tid"] for row in load("threads")}
    assert target.pid in tids and tool.pid not in tids


def test_stacks_that_differ_in_one_return_address_stay_apart():
    target = Target(build("kernel_work.c"), "make_pairs")
    tool = Process(TOOL, *SMALL, "-T", 1000, "-o", 0, "-p", target.pid, 1)

    def inodes():
        return [stack.count for stack in last_report(tool.out)
                if "sock_alloc_inode" in stack.frames[:3] and "make_pairs" in stack.frames]

    tool.wait_for(lambda: "outstanding" in tool.out, "the first report")
    target.work()
    tool.wait_for(lambda: inodes() == [401, 401], "401 inodes under each of two stacks")


@pytest.mark.guest
def test_what_the_kernel_frees_a_little_later_is_no_leak():
    whole_run(["export folded made --metric alloc-count", "export folded left --metric live-count"],
              build("kernel_work.c"), "close_and_leave", flags=SMALL)
    assert under(folded("made"), "sock_alloc_inode", "close_and_leave")[0] >= 1009
    assert under(folded("left"), "sock_alloc_inode")[0] == 0


@pytest.mark.guest
@pytest.mark.parametrize("whole_kernel", [False, True])
def test_each_of_vmallocs_pages_counts_once(whole_kernel):
    target = Target(build("kernel_work.c"), "vmalloc_pages")
    with Window([] if whole_kernel else [target.pid],
                ["export folded pages --kind page --metric alloc"], SMALL) as tool:
        target.work()
    stacks = [stack for stack in folded("pages") if "array_map_alloc" in stack.frames]
    pages = sum(stack.bytes for stack in stacks) // 4096
    # The rest are page tables, and slabs for vmalloc's own records.
    assert pages <= 2040
    assert pages >= 2004 or "taken in bulk" in tool.err
    assert not any("bpf_prog" in frame or "trampoline" in frame or "kernel+" in frame
                   for stack in stacks for frame in stack.frames)
    assert whole_kernel or all("vmalloc_pages" in stack.frames for stack in stacks)


def test_a_window_between_two_of_the_programs_functions():
    script(["start --at touch_pages", "stop --at talk_to_self", "run", "wait",
            "export folded slab --metric alloc", "export folded page --kind page"],
           build("kernel_work.c"), "all", flags=SMALL)
    assert under(folded("page"), "touch_pages")[0] >= 211 * 4096
    assert under(folded("slab"), "open_counters") == under(folded("slab"), "tcp_connect") == (0, 0)


@pytest.mark.guest
def test_only_the_freed_part_of_a_split_block_is_freed():
    target = Target(build("kernel_work.c"), "cut_huge_pages")
    with Window([target.pid], ["save run.pb.gz", "export json json",
                               "table alloc --kind page --format json --output pointers"],
                SMALL, "start --pointers"):
        target.work()
    for metric in "alloc", "live":
        memscope("export", "run.pb.gz", "folded", metric, "--kind", "page", "--metric", metric)
    huge = PAGE // 8 * PAGE
    made = max(folded("alloc"))
    if made.bytes != 2 * huge or "do_anonymous_page" in made.frames:
        pytest.skip("the kernel gave no huge pages")
    live = sum(stack.bytes for stack in folded("live") if stack.frames == made.frames)
    assert live == 2 * huge - (211 + 103) * PAGE
    assert sum(row["net"] for row in load("pointers")) == under(folded("live"))[0]
    assert "split-pages" not in load("json")["losses"]
