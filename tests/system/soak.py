"""Long runs, for `./dev test soak`.

SOAK_MINUTES shortens or lengthens the load. Under 15 it is only a trial of the test, which then
fails: memscope's caches take three minutes to fill.
"""
import os
import re
import signal
import statistics
import time
from pathlib import Path

import pytest

import footprint
from endpoints import Service
from support import SOURCES, TOOL, Process, Target, build, folded, last_report, memscope, under
from test_faults import check_windows_in_a_row, steady

pytestmark = pytest.mark.bpf

MINUTES = float(os.environ.get("SOAK_MINUTES", "30"))
FORKS_PER_SECOND = 40  # 72,000 in 30 minutes
READINGS = 30
MB = 1e6
# What is read of each tool, and by how much it may end above its early readings.
SLACK = {"private MB": 2, "BPF tables MB": 1, "descriptors": 8}


def measure(tool):
    assert tool.status is None, tool.err
    return (footprint.private_bytes(tool.pid) / MB, footprint.table_bytes(tool.pid) / MB,
            len(footprint.descriptors(tool.pid)))


def start_service(source):
    Path(source).mkdir()
    return Service(*SOURCES[source], "--every", "10s", "--keep", 3, "--output", source, "--",
                   build("turnover.c"), build("turnover.c", "-DPLUGIN", "-shared", "-fPIC"),
                   FORKS_PER_SECOND)


def watch(end, services, tools):
    """Each tool's highest figures until then, since they fall at each sweep and rise again."""
    taken = []
    while not taken or time.monotonic() < end:
        for service in services.values() if len(taken) % 10 == 0 else ():
            service.get("/debug/pprof/allocs")
            service.get("/metrics" if taken else "/")
        taken.append({name: measure(tool) for name, tool in tools.items()})
        time.sleep(1)
    return {name: tuple(map(max, zip(*(one[name] for one in taken)))) for name in tools}


def finish_service(source, service):
    forks, threads, plugins = map(int, re.findall(r"churned (.*)\n", service.out)[-1].split())
    seconds = time.clock_gettime(~service.pid << 3 | 2)  # as from clock_getcpuclockid()
    losses = dict(re.findall(r'loss="(.*)"} (\d+)', service.get("/metrics").decode()))
    print(f"{source}: {forks} processes, {threads} threads and {plugins} plugins; "
          f"memscope took {seconds / 60 / MINUTES:.1%} of a core; losses: {losses or 'none'}")
    Path(f"{source}.scraped").write_bytes(service.get("/debug/pprof/allocs"))
    service.popen.send_signal(signal.SIGTERM)
    service.finish(128 + signal.SIGTERM)
    return forks, losses


def check_amounts(source, forks, losses):
    # The stacks of unloaded plugins are retired. On a busy machine a plugin can be deleted before
    # memscope has opened it.
    assert set(losses) <= {"retired", "unwinding"}
    assert forks > 65535 or MINUTES < 30
    memscope("export", f"{source}.scraped", "folded", "allocated", "--metric", "alloc-count")
    assert under(folded("allocated"), "run_worker")[0] >= forks
    memscope("export", source, "folded", "live")
    assert under(folded("live"), "load_model")[0] == 5000011


def risen(name, taken):
    """Prints a tool's early and late figures, and gives those that have not stayed flat."""
    for (what, slack), values in zip(SLACK.items(), zip(*taken)):
        early, late = max(values[2:7]), statistics.median(values[-5:])
        print(f"{name}: {what}: {early:.1f} early, {late:.1f} late, {max(values):.1f} at most")
        if late > early + slack:
            yield name, what


def test_memory_stays_flat_under_load():
    services = {source: start_service(source) for source in SOURCES}
    target = Target(*steady("service"))
    tools = {**services, "reports": Process(TOOL, "-p", target.pid, "-T", 100, 2)}
    target.release()

    readings = {name: [] for name in tools}
    begun = time.monotonic()
    for number in range(1, READINGS + 1):
        end = begun + MINUTES * 60 * number / READINGS
        for name, highest in watch(end, services, tools).items():
            readings[name].append(highest)
        print(*("{}: {:.1f} + {:.1f} MB, {} descriptors;".format(name, *taken[-1])
                for name, taken in readings.items()), flush=True)

    not_flat = [found for name, taken in readings.items() for found in risen(name, taken)]
    ends = {source: finish_service(source, service) for source, service in services.items()}
    for source, end in ends.items():
        check_amounts(source, *end)
    target.work()
    tools["reports"].popen.send_signal(signal.SIGTERM)
    assert under(last_report(tools["reports"].finish().out), "one_round") == (0, 0)
    assert not not_flat


def test_a_thousand_windows_in_a_row():
    check_windows_in_a_row(1000)
