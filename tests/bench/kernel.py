"""Tracing the kernel: its cost, and how its numbers compare."""
import json
import re
import resource
import subprocess
import sys
from pathlib import Path

import support
from figures import median, ratio, rounds, table
from profilers import (NEVER, Program, load, start_attached, start_memleak, start_memscope,
                       with_tracefs)
from support import ROOT, TOOL, Process

DESCRIPTORS = 3001
SLAB_EVENTS = "kmalloc*", "kfree", "kmem_cache_alloc*", "kmem_cache_free"


def syscalls() -> None:
    """The kernel: a loop of open and close"""
    program = Program(load())
    tools = {"untraced": None, "memleak": start_memleak, "memscope": start_memscope}

    def measure(name: str) -> float:
        tool = tools[name] and tools[name](NEVER)
        taken = sorted(program.ask("files 100") for _ in range(5))[2]
        if tool:
            tool.popen.kill()
            tool.popen.wait()
        return taken / 1000

    taken = rounds(5, tools, measure)
    table(["", *tools, "added cost, memscope / memleak"],
          [["µs for each pair", *(median(taken, name) for name in tools),
            ratio(taken, "memscope", "memleak", base="untraced")]])


def start_perf(pid: int) -> Process:
    events = [f"--event=kmem:{name}" for name in SLAB_EVENTS]
    perf = Process(*with_tracefs("perf", "record", "-m", "8M", *events, "-p", pid, "--",
                                 "sh", "-c", "echo attached; until [ -e done ]; do sleep 1; done"))
    perf.wait_for(lambda: "attached" in perf.out, "perf")
    return perf


def perf_callers() -> dict[str, tuple[int, int, int]]:
    printed = subprocess.run(with_tracefs("perf", "kmem", "--slab", "--caller", "stat"),
                             check=True, capture_output=True, text=True).stdout
    rows = re.findall(r"(?m)^ (\S+)\+(\w+) *\| *(\d+)/\d+ *\| *(\d+)/\d+ *\| *(\d+) ", printed)
    return {f"{name}+0x{offset}": (int(hits), int(size), int(requested))
            for name, offset, size, requested, hits in rows}


def kmem() -> None:
    """The kernel: beside perf kmem"""
    limit = 3 * DESCRIPTORS
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < limit:
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    program = Program(load())
    program.ask("descriptors 1")
    perf = start_perf(program.pid)
    tool = start_attached(TOOL, "--kernel", "-p", program.pid, "-e", "start",
                          "-e", "shell echo attached; until [ -e done ]; do sleep 1; done",
                          "-e", "stop", "-e", "table caller --format json --output callers")
    program.ask(f"descriptors {DESCRIPTORS}")
    Path("done").touch()
    tool.finish()
    perf.finish()

    theirs = perf_callers()
    ours = {row["callsite"]: (row["hit"], row["bytes"], row["requested"])
            for row in json.loads(Path("callers").read_text())}
    # perf also charges the process with what interrupts allocate, so compare the busy sites.
    driven = sorted({site for found in (ours, theirs) for site, (hits, _, _) in found.items()
                     if hits >= DESCRIPTORS})
    missing = ("", "", "")
    table(["call site", "hits", "bytes", "requested", "perf's hits", "bytes", "requested"],
          [[f"`{site}`", *ours.get(site, missing), *theirs.get(site, missing)] for site in driven])
    if not driven or any(ours.get(site) != theirs.get(site) for site in driven):
        sys.exit("memscope and perf kmem disagree")


def phantom() -> None:
    """The kernel: phantom growth"""
    rows = []
    for name in "memscope", "memleak":
        guest = Process(ROOT / "tests/guest/run", "6.1", "env", "PATIENCE=10",
                        f"PYTHONPATH={Path(support.__file__).parent}", sys.executable, "-B",
                        Path(__file__).with_name("phantom.py"), name)
        if guest.popen.wait():
            sys.exit(guest.out + guest.err)
        rows.append([name, *json.loads(guest.out.splitlines()[-1])])
    table(["", "connections", "files", "slab reported, MB", "slab's real growth, MB",
           "pages reported, MB", "their real growth, MB"], rows)
