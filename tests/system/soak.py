"""Long runs, for `./dev test soak`. SOAK_MINUTES shortens or lengthens the load."""
import os
import signal
import statistics
import time

import pytest

import footprint
from support import TOOL, Process, Target, last_report, under
from test_faults import check_windows_in_a_row, steady

pytestmark = pytest.mark.bpf

MINUTES = float(os.environ.get("SOAK_MINUTES", "30"))
MB = 1e6


def measure(tool):
    assert tool.status is None, tool.err
    return ((footprint.resident_bytes(tool.pid) + footprint.table_bytes(tool.pid)) / MB,
            len(footprint.descriptors(tool.pid)))


def test_memory_stays_flat_under_load():
    targets = [Target(*steady("service")) for _ in range(2)]
    tools = {
        "reports": Process(TOOL, "-p", targets[0].pid, "-T", 100, 2),
        "record": Process(TOOL, "record", "--every", "10s", "--keep", 3, "-p", targets[1].pid),
    }
    for target in targets:
        target.release()

    samples = {name: [] for name in tools}
    for _ in range(30):
        time.sleep(MINUTES * 2)
        for name, tool in tools.items():
            samples[name].append(measure(tool))
        print(*(f"{name}: {taken[-1][0]:.1f} MB, {taken[-1][1]} descriptors;"
                for name, taken in samples.items()), flush=True)

    for name, taken in samples.items():
        memory, descriptors = zip(*taken)
        assert statistics.median(memory[-5:]) <= max(memory[2:7]) + 2, name
        assert statistics.median(descriptors[-5:]) <= max(descriptors[2:7]), name
    for target, tool in zip(targets, tools.values()):
        target.work()
        tool.popen.send_signal(signal.SIGTERM)
        tool.finish()
    assert under(last_report(tools["reports"].out), "one_round") == (0, 0)


def test_a_thousand_windows_in_a_row():
    check_windows_in_a_row(1000)
