"""What it costs to leave memscope on for a service."""
import statistics
import subprocess
import threading
import time
from pathlib import Path

import support
from endpoints import Service
from figures import ratio, rounds, table
from support import SOURCES, Process

SCRAPE_SECONDS = 10


def redis(name: str) -> list[str]:
    return ["redis-server", "--port", "0", "--unixsocket", f"{Path(name).resolve()}.socket",
            "--save", "", "--loglevel", "warning"]


def load_time(name: str) -> float:
    begun = time.perf_counter()
    subprocess.run(["redis-benchmark", "-s", f"{name}.socket", "-q", "-t", "set,get", "-n", "32000",
                    "-P", "16", "-c", "4", "-r", "10000"], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - begun


def scrape_time(service: Service) -> float:
    begun = time.perf_counter()
    service.get("/debug/pprof/allocs")
    return time.perf_counter() - begun


def scraped_redis(source: str, count: int) -> list[object]:
    Process(*redis("untraced"))
    service = Service(*SOURCES[source], "--sample-bytes", "512K", "--", *redis(source))
    names, loaded, scrapes = ["untraced", source], [0.0], []
    support.until(lambda: all(Path(f"{name}.socket").exists() for name in names), "redis")
    rounds(1, names, load_time)
    scrape_time(service)

    def measure(name: str) -> float:
        """The scrapes go by the time under load, so that none falls in the peer's turn."""
        scraper = threading.Thread(target=lambda: scrapes.append(scrape_time(service)))
        is_due = name == source and loaded[0] >= len(scrapes) * SCRAPE_SECONDS
        if is_due:
            scraper.start()
        taken = load_time(name)
        if is_due:
            scraper.join()
        loaded[0] += taken * (name == source)
        return taken

    taken = rounds(count, names, measure)
    support.end_spawned()
    for name in names:
        Path(f"{name}.socket").unlink()
    # A median leaves out the few rounds that have a scrape, and the sum does not.
    return [source, ratio(taken, source, "untraced"),
            loaded[0] / sum(one["untraced"] for one in taken), len(scrapes)]


def scraped() -> None:
    """redis, sampled at 512 KiB and scraped every 10 s"""
    # A few percent shows only over many rounds.
    table(["times the untraced time", "median round", "all rounds", "scrapes"],
          [scraped_redis("preload", 301), scraped_redis("bpf", 11)])


def scrape() -> None:
    """A scrape of 20,000 stacks"""
    rows = []
    for source, options in SOURCES.items():
        service = Service(*options, "--", support.build("many_stacks.c"))
        service.wait_for(lambda: "done" in service.out, "the stacks")
        # The pause is longer than the endpoint's rest.
        first, *later = (time.sleep(1) or scrape_time(service) for _ in range(6))
        rows.append([source, first, statistics.median(later)])
        support.end_spawned()
    table(["seconds", "the first", "once the names are known"], rows)
