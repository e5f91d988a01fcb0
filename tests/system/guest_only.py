"""What only a throwaway kernel may be put through. `./dev test kernels-all` runs these."""
import os
from pathlib import Path

import pytest

from session import load
from support import TOOL, Process, build, folded, script, under, whole_run

pytestmark = [pytest.mark.bpf, pytest.mark.guest, pytest.mark.source("bpf")]


@pytest.mark.verifier
def test_a_module_keeps_its_names_once_it_is_unloaded():
    module = Path(os.environ["GUEST_KERNEL"], "dummy.ko")
    commands = ["start", f"shell /sbin/insmod {module} numdummies=3 && /sbin/rmmod dummy", "stop",
                "export folded slab --metric alloc-count",
                "export folded percpu --kind percpu --metric alloc-count",
                "report --kind percpu --metric alloc"]
    # In a pid namespace, so that the older verifiers see that part of the BPF code too.
    tool = Process("unshare", "--pid", "--fork", "--mount-proc", TOOL, "--kernel",
                   "--max-allocations", 100000, "--max-stacks", 20000,
                   *(word for command in commands for word in ("-e", command))).finish()
    assert under(folded("slab"), "alloc_netdev_mqs", "dummy_init_module")[0] >= 3
    assert under(folded("percpu"), "register_netdevice", "dummy_init_module")[0] >= 3
    assert "dummy_init_module [dummy]" in tool.out


SMALL = ["--kernel", "--max-allocations", 100000, "--max-stacks", 20000]


def test_a_module_at_the_addresses_of_another_has_its_own_names():
    module = Path(os.environ["GUEST_KERNEL"], "dummy.ko")
    # The same code under another name, and without the signature, which would no longer fit.
    Path("tummy.ko").write_bytes(module.read_bytes().replace(b"dummy", b"tummy")
                                 .replace(b"~Module signature appended~", bytes(27)))
    both = (f"shell /sbin/insmod {module} numdummies=3 && /sbin/rmmod dummy && sleep 1 && "
            "/sbin/insmod tummy.ko numdummies=5 && /sbin/rmmod tummy && sleep 1")
    script(["start", both, both, "stop", "export folded all --kind percpu --metric alloc-count"],
           flags=SMALL)
    first, second = (under(folded("all"), "alloc_netdev_mqs", f"{name}_init_module")[0]
                     for name in ("dummy", "tummy"))
    assert first * 5 == second * 3 > 0


def test_fexit_sees_the_bulk_allocator():
    tool = whole_run(["export folded pages --kind page --metric alloc-count",
                      "export folded left --kind page --metric live-count"],
                     build("kernel_work.c"), "vmalloc_pages", flags=SMALL)
    assert "taken in bulk" not in tool.err
    by_vmalloc = [stack for stack in folded("pages") if "vmalloc_node_range" in stack.frames[0]]
    # Four more hold the array of pointers to these.
    assert under(by_vmalloc, "array_map_alloc", "vmalloc_pages", "main")[0] == 2004 + 4
    assert not [stack for stack in folded("left") if "vmalloc_node_range" in stack.frames[0]]


def test_kfree_rcu_is_a_free():
    whole_run(["export folded made --metric alloc-count", "export folded left --metric live-count"],
              build("kernel_work.c"), "close_and_leave", flags=SMALL)
    timers = [sum(stack.bytes for stack in folded(name)
                  if any("timerfd_create" in frame for frame in stack.frames[:3]))
              for name in ("made", "left")]
    assert timers == [1009, 0]


@pytest.mark.verifier
def test_slab_objects_are_seen_to_come_and_go_in_bulk():
    whole_run(["export folded made --metric alloc-count", "export folded left --metric live-count",
               "table caller --format json --output callers", "export json json"],
              build("kernel_work.c"), "use_slab_in_bulk", flags=SMALL)
    assert "bulk-slab" not in load("json")["losses"]
    assert under(folded("made"), "__io_alloc_req_refill", "fill_ring")[0] == 256
    [row] = [row for row in load("callers") if "io_alloc_req_refill" in row["callsite"]]
    assert row["hit"] == 256 and row["bytes"] >= row["requested"] > 0
    assert under(folded("made"), "mas_alloc_nodes", "remap")[0] > 100
    assert under(folded("left"), "mas_alloc_nodes", "remap")[0] == 0
