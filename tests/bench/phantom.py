"""phantom.py memscope|memleak: in a guest, what does the tool report after a load has ended?"""
import concurrent.futures
import json
import os
import re
import signal
import socket
import sys
import time
from pathlib import Path

import support
from profilers import NEVER, scene, start_memleak, start_memscope

BUSY, IDLE = 60, 20  # seconds
MB = 1e6


def connect_until(deadline: float) -> int:
    count = 0
    with socket.create_server(("127.0.0.1", 0)) as server:
        while time.monotonic() < deadline:
            with socket.create_connection(server.getsockname()) as near, server.accept()[0] as far:
                for sender, receiver in [(near, far), (far, near)] * 4:
                    sender.sendall(bytes(16384))
                    receiver.recv(16384, socket.MSG_WAITALL)
            count += 1
    return count


def churn_files_until(deadline: float) -> int:
    count = 0
    while time.monotonic() < deadline:
        paths = [Path(f"churn-{count + i}") for i in range(50)]
        for path in paths:
            path.write_bytes(bytes(20000))
        for path in paths:
            path.unlink()
        count += len(paths)
    return count


def slab_bytes(shrinkers: list[int]) -> int:
    """The kernel's own count of the objects in use, once its caches are dropped."""
    Path("/proc/sys/vm/drop_caches").write_text("3")
    time.sleep(3)
    for shrinker in shrinkers:
        os.write(shrinker, b"1")
    rows = [line.split() for line in Path("/proc/slabinfo").read_text().splitlines()[2:]]
    return sum(int(row[1]) * int(row[3]) for row in rows)


def free_bytes() -> int:
    """Of the page allocator, with the lists that each CPU keeps."""
    counts = re.findall(r"(?:pages free|count:) +(\d+)", Path("/proc/zoneinfo").read_text())
    return sum(map(int, counts)) * os.sysconf("SC_PAGE_SIZE")


def start(name: str) -> tuple[support.Process, signal.Signals]:
    """The tool, and the signal at which it reports and ends."""
    everything = "-o", 0, "-T", 1_000_000
    if name == "memscope":
        return start_memscope(*everything, NEVER), signal.SIGTERM
    # memleak reports only by the clock, so keep it stopped until long after its time.
    tool = start_memleak(*everything, BUSY, 1)
    tool.popen.send_signal(signal.SIGSTOP)
    return tool, signal.SIGCONT


def main(name: str) -> None:
    Path("/proc/sys/net/ipv4/tcp_max_tw_buckets").write_text("0")
    # Neither huge pages nor the opening of these files should show as growth.
    Path("/sys/kernel/mm/transparent_hugepage/enabled").write_text("never")
    shrinkers = [os.open(path, os.O_WRONLY) for path in Path("/sys/kernel/slab").glob("*/shrink")
                 if not path.parent.is_symlink()]
    with concurrent.futures.ProcessPoolExecutor(2) as pool:
        pool.submit(os.getpid).result()
        tool, report_signal = start(name)
        before, free = slab_bytes(shrinkers), free_bytes()
        deadline = time.monotonic() + BUSY
        loads = [pool.submit(load, deadline) for load in (connect_until, churn_files_until)]
        counts = [load.result() for load in loads]
        time.sleep(IDLE)
        growth, taken = slab_bytes(shrinkers) - before, free - free_bytes()
        tool.popen.send_signal(report_signal)
        stacks = support.last_report(tool.finish().out)

    pages = sum(stack.bytes for stack in stacks
                if re.search(r"alloc_(frozen_)?pages", " ".join(stack.frames[:3])))
    slab = sum(stack.bytes for stack in stacks) - pages
    print(json.dumps([*counts, slab / MB, growth / MB, pages / MB, taken / MB]))


if __name__ == "__main__":
    with scene():
        main(sys.argv[1])
