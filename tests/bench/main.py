"""Prints the tables of docs/performance.md. Run it through `./dev bench [PART...]`."""
import os
import platform
import re
import signal
import sys
import time
from pathlib import Path

import kernel
import python_cost
import recorder
import service
import scan_cost
import slowdown
import tool
from profilers import scene

USUAL = [*recorder.PARTS,
         slowdown.calls, slowdown.programs, tool.startup, tool.reports, tool.views,
         service.scraped, service.scrape, scan_cost.scans, kernel.syscalls, kernel.kmem]
PARTS = {part.__name__: part for part in [*USUAL, kernel.phantom, python_cost.python]}


def main(names: list[str]) -> None:
    if not set(names) <= set(PARTS):
        sys.exit(f"bench: the parts are {', '.join(PARTS)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a scene is cleared
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    print(f"Measured on {os.cpu_count()} cores of {model}, Linux {platform.release()}.\n")
    for part in [PARTS[name] for name in names] or USUAL:
        begun = time.monotonic()
        print(f"### {part.__doc__}\n", flush=True)
        with scene():
            part()
        print(f"bench: {part.__name__} took {time.monotonic() - begun:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1:])
