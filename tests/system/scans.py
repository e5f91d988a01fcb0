"""What the tests of scans share."""
import json
import re
from pathlib import Path

from support import Target, memscope

# What targets/owners.c loses in its scenario `owners`: bytes and blocks.
LOST = {"lose_records": (211 * 200, 211), "lose_list": (503 * 104, 503),
        "lose_cycles": (202 * 56, 202)}
LOST_BYTES, LOST_BLOCKS = map(sum, zip(*LOST.values()))
INDIRECT_BLOCKS = 502 + 101


def working(*argv, **env):
    target = Target(*argv, **env)
    target.work()
    return target


def scan(target, path="scan.pb.gz"):
    """Scans a process with no window, and gives the page."""
    return memscope("scan", "-p", target.pid, "--output", path).out


def totals(*options, path="scan.pb.gz"):
    return json.loads(memscope("export", path, "json", "-", *options).out)["totals"]


def table(what, key, value="bytes", path="scan.pb.gz"):
    rows = json.loads(memscope("table", path, what, "--format", "json").out)
    return {row[key]: row[value] for row in rows}


def kilobytes(pid, field, file="status"):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text())[1])
