"""Each way to lose data is provoked, and is said. Those of full tables of blocks and stacks are in
test_counting.py; late-attach, unprobed and children are in test_processes.py and test_children.py.
"""
import signal
from pathlib import Path

import pytest

from session import Window, load
from support import CPU, TOOL, Process, Target, build, script, whole_run

pytestmark = [pytest.mark.bpf, pytest.mark.source("bpf")]

FAKE = ["--symbols-prefix", "fake_"]


@pytest.mark.parametrize("scenario, flags, key, count", [
    ("same_address", [], "missed-frees", 7),
    ("result_goes_nowhere", [], "unreadable", 1),
    ("generated_code", [], "unwinding", 1),
    ("second_thread", ["--max-threads", "1"], "threads", None),
    ("many_ranges", ["--max-stacks", "1"], "inserts", None),
])
def test_a_loss_is_counted(scenario, flags, key, count):
    whole_run(["export json out"], build("overflows.c"), scenario, flags=FAKE + flags)
    assert not load("out")["exact"]
    assert load("out")["losses"][key] == count if count else load("out")["losses"][key] > 0


def test_more_addresses_than_their_table_holds():
    script(["start --pointers", "run", "wait", "export json out"], build("overflows.c"),
           "many_addresses", flags=[*FAKE, "--max-allocations", "100"])
    assert load("out")["losses"] == {"pointers": 909}


@pytest.mark.parametrize("scenario, keys", [("many_mappings", {"events", "process-events"}),
                                            ("many_children", {"processes"})])
def test_what_a_paused_tool_has_no_room_for(scenario, keys):
    target = Target(build("overflows.c"), scenario)
    with Window([target.pid], ["export json out"],
                ["--ring-size", "4096", "--follow-children"]) as tool:
        tool.pause()
        target.work()
        tool.popen.send_signal(signal.SIGCONT)
    assert keys <= set(load("out")["losses"])


def test_a_kernel_event_that_interrupts_its_own_probe():
    whole_run(["export json out"], build("overflows.c"), "allocates_in_interrupts",
              flags=["--kernel"])
    assert load("out")["losses"]["skipped"] > 0


@pytest.mark.skipif(CPU != "x86_64", reason="elsewhere a task tells whether it is interrupted")
def test_a_kernel_whose_interrupts_cannot_be_told_apart():
    types = "/sys/kernel/btf/vmlinux"
    Path("types").write_bytes(Path(types).read_bytes().replace(b"\0runqueues\0", b"\0runqueuez\0"))
    Process("unshare", "--mount", "sh", "-c", f'mount --bind types {types} && exec "$@"', "sh",
            TOOL, "--kernel", "--max-allocations", 1000, "--max-stacks", 1000,
            "-e", "start", "-e", "stop", "-e", "export json out", "--", "true").finish()
    assert load("out")["losses"]["interrupts"] == 1
