"""What only a throwaway kernel may be put through. `./dev test kernels` runs these."""
import os
from pathlib import Path

import pytest

from support import TOOL, Process, folded, under

pytestmark = [pytest.mark.bpf, pytest.mark.guest]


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
