"""The kernel's allocators."""
import pytest

from session import Window, load
from support import Target, build, folded, last_report, memscope, script, under

pytestmark = pytest.mark.bpf

SMALL = ["--kernel", "--max-allocations", "400000", "--max-stacks", "40000"]


def counters(path):
    return [row for row in load(path) if row["callsite"].startswith("do_eventfd+")]


@pytest.mark.guest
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
    assert under(folded("slab"), "do_eventfd", "open_counters", "all", "main")[0] >= 206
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
    tool = memscope(*SMALL, "-T", 1000, 9999, 1, "-c", f"{build('kernel_work.c')} make_pairs")
    inodes = [stack.count for stack in last_report(tool.out)
              if "sock_alloc_inode" in stack.frames[:3] and "make_pairs" in stack.frames]
    assert inodes == [401, 401]


def test_a_window_between_two_of_the_programs_functions():
    script(["start --at touch_pages", "stop --at talk_to_self", "run", "wait",
            "export folded slab --metric alloc", "export folded page --kind page"],
           build("kernel_work.c"), "all", flags=SMALL)
    assert under(folded("page"), "touch_pages")[0] >= 211 * 4096
    assert under(folded("slab"), "open_counters") == under(folded("slab"), "tcp_connect") == (0, 0)
