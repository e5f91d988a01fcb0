"""How much each profiler slows its target."""
import subprocess
import time
from pathlib import Path
from typing import Callable

import support
from figures import median, ratio, rounds, table
from profilers import PROFILERS, Program, load

LOOPS = [(5, 1), (21, 1), (100, 1), (21, 8)]  # frames and threads
SQL = """
CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT, n INTEGER);
INSERT INTO t SELECT value, printf('name %d', value * 7919 % 997), value * 104729 % 50021
    FROM generate_series(1, 20000);
CREATE INDEX by_name ON t(name);
SELECT '= ' || count(*) FROM (SELECT upper(name), group_concat(n) FROM t GROUP BY name);
DROP TABLE t;"""


def calls() -> None:
    """A loop of malloc and free"""
    # Only memleak needs frame pointers.
    programs = {name: start(load(name == "memleak")) for name, start in PROFILERS.items()}
    times, ratios = [], []
    for frames, threads in LOOPS:
        taken = rounds(11, programs,
                       lambda name: programs[name].ask(f"pairs {frames} {threads} 100") / 1000)
        label = f"{frames} frames, {threads} thread{'s' * (threads > 1)}"
        times.append([label, *(median(taken, name) for name in programs)])
        ratios.append([label, ratio(taken, "exact", "memleak"),
                       ratio(taken, "exact", "empty probes"), ratio(taken, "exact", "heaptrack"),
                       ratio(taken, "sampled", "heaptrack")])
    table(["µs for each pair", *programs], times)
    table(["ratio", "exact / memleak", "exact / empty probes", "exact / heaptrack",
           "sampled / heaptrack"], ratios)


def start_sqlite(name: str) -> Callable[[], object]:
    program = PROFILERS[name](["sqlite3", "-batch", "-init", "/dev/null", ":memory:"])
    return lambda: program.ask(SQL)


def start_redis(name: str) -> Callable[[], object]:
    socket = Path(name.replace(" ", "-") + ".socket").resolve()
    PROFILERS[name](["redis-server", "--port", "0", "--unixsocket", str(socket), "--save", "",
                     "--loglevel", "warning"])
    support.until(socket.exists, "redis")
    return lambda: subprocess.run(
        ["redis-benchmark", "-s", socket, "-q", "-t", "set,get", "-n", "16000", "-P", "16",
         "-c", "4", "-r", "10000"], check=True, stdout=subprocess.DEVNULL)


def slowdowns(start: Callable[[str], Callable[[], object]]) -> list[float]:
    jobs = {name: start(name) for name in PROFILERS}

    def measure(name: str) -> float:
        begun = time.perf_counter()
        jobs[name]()
        return time.perf_counter() - begun

    rounds(1, jobs, measure)
    taken = rounds(5, jobs, measure)
    # A few percent shows only over many more rounds.
    close = rounds(101, ["untraced", "sampled"], measure)
    support.end_spawned()
    return [ratio(close if name == "sampled" else taken, name, "untraced")
            for name, profiler in PROFILERS.items() if profiler is not Program]


def programs() -> None:
    """Real programs"""
    table(["times the untraced time", *list(PROFILERS)[1:]],
          [["sqlite3", *slowdowns(start_sqlite)], ["redis", *slowdowns(start_redis)]])
