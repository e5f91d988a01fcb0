"""The time and the memory that the tool itself takes."""
import statistics
import subprocess
import time
from pathlib import Path

import footprint
import support
from figures import median, ratio, rounds, table
from profilers import (PROGRAMS, REPORT, Program, load, memleak_command, start_attached,
                       start_memleak, start_memscope)
from support import TOOL, Process

MB = 1e6
USUAL = 500_000  # blocks


def seconds(*argv: object) -> float:
    begun = time.perf_counter()
    subprocess.run(list(map(str, argv)), check=True, capture_output=True)
    return time.perf_counter() - begun


def startup() -> None:
    """Start-up"""
    commands = {"memscope": [TOOL], "memleak": memleak_command()}
    clang = Program(["clang", "-x", "c", "-fsyntax-only", "-"])
    support.until(lambda: Path(f"/proc/{clang.pid}/syscall").read_text().startswith("0 0x0 "),
                  "clang to read its input")
    rows = []
    for label, target in ("a small program", Program(load())), ("clang", clang):
        taken = rounds(3, commands,
                       lambda name: seconds(*commands[name], "-p", target.pid, 0, 1))
        rows.append([f"attach to {label}, report and exit", median(taken, "memscope"),
                     median(taken, "memleak"), ratio(taken, "memscope", "memleak")])

    seconds(TOOL, "record", "--output", "saved", "--", "sqlite3", ":memory:",
            f".read {support.ROOT}/tools/demo/orders.sql")
    reading = [seconds(TOOL, "report", "saved", "--metric", "peak") for _ in range(11)]
    rows.append(["report on a saved profile of sqlite3", statistics.median(reading), "", ""])
    table(["seconds", "memscope", "memleak", "ratio"], rows)


def processor_time(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # what clock_getcpuclockid() would give


def periodic_report_time(tool: Process) -> float:
    """From one report's heading to the next one's."""
    times = []
    for _ in range(4):
        seen = len(REPORT.findall(tool.out))
        tool.wait_for(lambda: len(REPORT.findall(tool.out)) > seen, "a report")
        times.append(processor_time(tool.pid))
    return statistics.median(after - before for before, after in zip(times, times[1:]))


def memory(tool: Process) -> tuple[float, float]:
    """The most that the process has had resident, and what its BPF maps hold now."""
    return footprint.resident_bytes(tool.pid, "VmHWM") / MB, footprint.table_bytes(tool.pid) / MB


def room_for(blocks: int) -> list[object]:
    return ["--max-allocations", blocks * 6 // 5] if blocks > USUAL else []


def watch(name: str, blocks: int, *flags: object) -> tuple[float, tuple[float, float]]:
    """A periodic report's time, and the memory, with that many live blocks."""
    program = Program(load(name == "memleak"))
    if name == "memleak":
        tool = start_memleak("-p", program.pid, "-O", program.libc, "-o", 0, 1)
    else:
        tool = start_memscope("-p", program.pid, *room_for(blocks), *flags, 1)
    program.ask(f"hold {blocks}")
    measured = periodic_report_time(tool), memory(tool)
    support.end_spawned()
    return measured


def window_report_time(blocks: int) -> float:
    program = Program(load())
    tool = start_attached(TOOL, "-p", program.pid, *room_for(blocks), "-e", "start",
                          "-e", "shell echo attached; while [ ! -e full ]; do sleep 0.1; done",
                          "-e", "report", "-e", "shell echo reported", "-e", "wait")
    program.ask(f"hold {blocks}")
    before = processor_time(tool.pid)
    Path("full").touch()
    tool.wait_for(lambda: "reported" in tool.out, "the report")
    taken = processor_time(tool.pid) - before
    Path("full").unlink()
    support.end_spawned()
    return taken


def reports() -> None:
    """Reports and memory"""
    sizes = 5_000, USUAL, USUAL * 10
    ours = {blocks: watch("memscope", blocks) for blocks in sizes}
    theirs = {blocks: watch("memleak", blocks) for blocks in sizes[:2]}  # it holds a million

    times, memories = [], []
    for blocks in sizes:
        report, (resident, tables) = ours[blocks]
        times.append([blocks, report])
        memories.append([blocks, resident, tables])
        if blocks in theirs:
            peer_report, peer_memory = theirs[blocks]
            times[-1] += [peer_report, report / peer_report]
            memories[-1] += [*peer_memory, (resident + tables) / sum(peer_memory)]
        else:
            times[-1] += ["", ""]
            memories[-1] += ["", "", ""]
        times[-1] += [watch("memscope", blocks, "--combined-only")[0], window_report_time(blocks)]
    table(["live blocks", "periodic report, s", "memleak's, s", "ratio", "`--combined-only`, s",
           "`report`, s"], times)
    table(["live blocks", "tool, MB", "tables, MB", "memleak, MB", "its tables, MB",
           "ratio of the sums"], memories)


def views() -> None:
    """Views of a large profile"""
    subprocess.run([PROGRAMS / "tree_bench"], check=True)
    subprocess.run([PROGRAMS / "tree_bench", "browse"], check=True)
    print(flush=True)
    subprocess.run([PROGRAMS / "html_bench"], check=True)
    print(flush=True)
