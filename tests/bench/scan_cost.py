"""What a scan costs, beside gcore and valgrind."""
import os
import subprocess
import time
from pathlib import Path

import support
from figures import median, ratio, rounds, table
from support import TOOL

BLOCKS = 5_000_000
BLOCK_SIZE = 144
MB = 1e6
PERL = 'my %h; $h{$_} = [$_, "x$_"] for 1..600000; delete $h{$_} for 1..300000'


def run(*argv: object) -> tuple[float, float]:
    """Its seconds, and the most megabytes that it had resident."""
    begun = time.perf_counter()
    process = support.spawn(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{argv} ended with the wait status {status}"
    return time.perf_counter() - begun, usage.ru_maxrss * 1024 / MB


def measure_heap(blocks: int, count: int) -> list[object]:
    program = support.build(support.ROOT / "tests/bench/targets/linked_heap.c")
    target = support.spawn([program, blocks], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                           bufsize=0)
    commands = {"scan": [TOOL, "scan", "--max-pause", "1m", "-p"], "gcore": ["gcore", "-o", "core"]}
    target.stdout.readline()

    def measure(name: str) -> dict[str, float]:
        seconds, memory = run(*commands[name], target.pid)
        target.stdin.write(b"\n")
        pause = float(target.stdout.readline())
        Path(f"core.{target.pid}").unlink(missing_ok=True)
        return {f"{name} pause": pause, f"{name} time": seconds, f"{name} memory": memory}

    taken = [{**one["scan"], **one["gcore"]} for one in rounds(count, commands, measure)]
    support.end_spawned()
    memory = median(taken, "scan memory")
    return [blocks, median(taken, "scan pause"), ratio(taken, "scan pause", "gcore pause"),
            median(taken, "scan time"), ratio(taken, "scan time", "gcore time"),
            memory, memory * MB / (blocks * BLOCK_SIZE)]


def measure_leak_check(name: str, *command: object) -> list[object]:
    wrappers = {"alone": [], "valgrind": ["valgrind", "--leak-check=full"],
                "scan": [TOOL, "record", "--scan", "--output", "saved", "--"]}
    taken = rounds(1, wrappers, lambda wrapper: run(*wrappers[wrapper], *command)[0])
    return [name, *(median(taken, wrapper) for wrapper in ("alone", "scan", "valgrind")),
            ratio(taken, "scan", "valgrind", base="alone")]


def scans() -> None:
    """Scans"""
    table(["blocks", "stopped, s", "of gcore's", "whole scan, s", "of gcore's", "memory, MB",
           "of the heap"], [measure_heap(BLOCKS, 3), measure_heap(10 * BLOCKS, 1)])
    table(["leak check", "alone, s", "`--scan`, s", "valgrind, s", "added, of valgrind's"],
          [measure_leak_check("sqlite3", "sqlite3", ":memory:",
                              f".read {support.ROOT}/tools/demo/orders.sql"),
           measure_leak_check("perl", "perl", "-e", PERL)])
