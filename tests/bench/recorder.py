"""What recording inside the process costs, beside heaptrack."""
import os
import subprocess
import time
from pathlib import Path
from typing import Callable

import footprint
import support
from figures import median, ratio, rounds, table
from profilers import Program, heaptrack, load, sampled
from support import LIBRARY, TOOL

MB = 1e6
ROUNDS = int(os.environ.get("ROUNDS", "0"))  # in place of each part's own number
LOOPS = [("pairs", 21, 1), ("pairs", 100, 1), ("pairs", 21, 8), ("varied", 21, 1),
         ("varied", 100, 1), ("varied", 21, 8)]
RECORD = (TOOL, "record", "--source", "preload", "--output", "saved", "--")
SQL = """CREATE TABLE t(a, b);
INSERT INTO t SELECT value, printf('%040d', value * 7919 % 200003) FROM generate_series(1, {});
CREATE INDEX i ON t(b);
DROP TABLE t;
SELECT '= 0';"""
PERL = "for (1..5) { my %h; $h{$_} = [$_, 'x' . $_] for 1..200000 }"
PYTHON = ("import json\n"
          "for _ in range(3): json.loads(json.dumps([{'a': str(i)} for i in range(200000)]))")
CXX = ("#include <iostream>\n#include <regex>\n"
       "int main(int, char **v) { std::cout << std::regex_match(v[1], std::regex(v[2])); }\n")


def recorded(argv: list[str]) -> Program:
    return Program(argv, RECORD)


def idle(argv: list[str]) -> Program:
    return Program(argv, ("sh", "-c", f'LD_PRELOAD={LIBRARY}:$LD_PRELOAD exec "$@"', "sh"))


def inside_calls() -> None:
    """Inside the process: a loop of malloc and free"""
    programs = {"untraced": Program(load()), "heaptrack": heaptrack(load()),
                "memscope": recorded(load())}
    rows = []
    for loop, frames, threads in LOOPS:
        taken = rounds(ROUNDS or 11, programs,
                       lambda name: programs[name].ask(f"{loop} {frames} {threads} 100"))
        label = (f"{frames} frames, {threads} thread{'s' * (threads > 1)}"
                 + ", 256 stacks" * (loop == "varied"))
        rows.append([label, *(median(taken, name) for name in programs),
                     ratio(taken, "memscope", "heaptrack")])
    table(["ns for each pair", *programs, "ratio"], rows)


def redis_server(socket: Path) -> list[str]:
    return ["redis-server", "--port", "0", "--unixsocket", str(socket), "--save", "",
            "--loglevel", "warning"]


def redis_load(socket: Path, requests: int) -> None:
    subprocess.run(["redis-benchmark", "-s", socket, "-q", "-t", "set,get", "-n", str(requests),
                    "-P", "16", "-c", "4", "-r", "100000"], check=True, stdout=subprocess.DEVNULL)


def run_redis(wrapper: tuple[str, ...]) -> None:
    """On glibc's malloc, since heaptrack does not see jemalloc's own functions."""
    socket = Path("redis.socket").resolve()
    server = support.spawn([*wrapper, *redis_server(socket)], stdout=subprocess.DEVNULL,
                           stderr=subprocess.DEVNULL, env={**os.environ, "LD_PRELOAD": "libc.so.6"})
    support.until(socket.exists, "redis")
    redis_load(socket, 400_000)
    subprocess.run(["redis-cli", "-s", socket, "shutdown"], check=True)
    assert server.wait() == 0


def runner(*argv: str) -> Callable[[tuple[str, ...]], object]:
    return lambda wrapper: subprocess.run([*wrapper, *argv], check=True, capture_output=True,
                                          env={**os.environ, "PYTHONMALLOC": "malloc"})


def inside_programs() -> None:
    """Inside the process: from the command to a saved, named profile"""
    Path("load.sql").write_text(SQL.format(800_000))
    Path("regex.cc").write_text(CXX)
    wrappers = {"untraced": (), "heaptrack": ("heaptrack", "-o", "peer"), "memscope": RECORD}
    jobs = {"true": runner("/bin/true"),
            "sqlite3": runner("sqlite3", "-init", "/dev/null", ":memory:", ".read load.sql"),
            "redis": run_redis,
            "perl": runner("perl", "-e", PERL),
            "python3": runner("/usr/bin/python3", "-B", "-c", PYTHON),
            "clang": runner("clang++", "-O1", "-c", "regex.cc")}
    rows = []
    for label, job in jobs.items():
        def measure(name: str) -> float:
            begun = time.perf_counter()
            job(wrappers[name])
            return time.perf_counter() - begun

        taken = rounds(ROUNDS or 3, wrappers, measure)
        rows.append([label, *(median(taken, name) for name in wrappers),
                     ratio(taken, "memscope", "heaptrack", "untraced")])
    table(["seconds", *wrappers, "ratio of the added times"], rows)


def inside_sampled() -> None:
    """Inside the process: sampled at 512 KiB, and idle"""
    starters = {"untraced": Program, "idle": idle, "sampled": sampled}
    sockets = {name: Path(f"{name}.socket").resolve() for name in starters}
    sqlites = {name: start(["sqlite3", "-batch", "-init", "/dev/null", ":memory:"])
               for name, start in starters.items()}
    servers = {name: start(redis_server(sockets[name])) for name, start in starters.items()}
    support.until(lambda: all(socket.exists() for socket in sockets.values()), "redis")
    rows = []
    for label, programs, job in (
            ("sqlite3", sqlites, lambda name: sqlites[name].ask(SQL.format(40_000))),
            ("redis", servers, lambda name: redis_load(sockets[name], 16_000))):
        def measure(name: str) -> float:
            begun = time.perf_counter()
            job(name)
            return time.perf_counter() - begun

        rounds(3, starters, measure)
        taken = rounds(ROUNDS or 201, starters, measure)
        tool = programs["sampled"].pid
        rows.append([label, *(f"{ratio(taken, name, 'untraced') - 1:+.1%}"
                              for name in ("idle", "sampled")),
                     footprint.private_bytes(tool) / MB, footprint.table_bytes(tool)])
    table(["added time", "idle", "sampled", "memscope, MB", "kernel tables, B"], rows)


def inside_memory() -> None:
    """Inside the process: memscope's anonymous and shared memory"""
    rows = []
    for label, request in (("a loop for 1 s", "varied 21 1 1000"),
                           ("a loop for 10 s", "varied 21 1 10000"),
                           ("500,000 live blocks", "hold 500000"),
                           ("5,000,000 live blocks", "hold 5000000")):
        program = recorded(load())
        program.ask(request)
        rows.append([label, footprint.private_bytes(program.pid) / MB])
        support.end_spawned()
    table(["after", "MB"], rows)


PARTS = [inside_calls, inside_programs, inside_sampled, inside_memory]
