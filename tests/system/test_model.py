"""Random sequences of allocator calls, against a model of what counts."""
import collections
import json
import os
import random
import struct
from pathlib import Path

import pytest

from support import build, folded, under, whole_run

pytestmark = [pytest.mark.bpf, pytest.mark.source("bpf", "auto")]

(MALLOC, CALLOC, MEMALIGN, POSIX_MEMALIGN, REALLOC, REALLOCARRAY, FREE, FAIL, MMAP, MUNMAP,
 MREMAP) = range(11)
SITES, SLOTS, REGIONS, PAGES, PAGE = 5, 211, 7, 64, 4096
SEED = int(os.environ.get("SEED", "0"))


class Model:
    """Chooses calls, and works out what they leave."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.blocks = {}  # slot: site and size
        self.pages = {}  # region and page: site and the mapping's number
        self.allocated, self.calls = collections.Counter(), collections.Counter()
        self.peak = 0

    def heap_call(self, site, slot):
        count = self.random.randint(1, 9)
        size = self.random.randint(1, self.random.choice([16, 16, 200, 5000, 100_000]))
        fresh = [] if slot in self.blocks else [MALLOC, CALLOC, MEMALIGN, POSIX_MEMALIGN]
        call = self.random.choice([*fresh, REALLOC, REALLOCARRAY, FREE, FREE, FREE, FAIL])
        if call == FREE:
            self.blocks.pop(slot, None)
        elif call != FAIL:
            self.blocks[slot] = site, count * size
            self.allocated[site] += count * size
            self.calls[site] += 1
            self.peak = max(self.peak, sum(size for _, size in self.blocks.values()))
        return call, count, size, 0, 0

    def fill(self, region, first, count, owner):
        self.pages.update({(region, first + i): owner for i in range(count)})

    def mapping_call(self, site, region, number):
        first, count = self.random.randrange(PAGES), self.random.randint(1, 12)
        call = self.random.choice([MMAP, MMAP, MUNMAP, MREMAP])
        owner = self.pages.get((region, first))
        if call != MREMAP or not owner:
            call = MUNMAP if call == MUNMAP else MMAP
            self.fill(region, first, count, (site, number) if call == MMAP else None)
            return call, first, count, 0, 0
        # What moves must lie in one mapping, and must not overlap its new place.
        old = next(i for i in range(1, count + 1)
                   if i == count or self.pages.get((region, first + i)) != owner)
        new_first, new = (first + PAGES // 2) % PAGES, self.random.randint(1, 12)
        self.fill(region, first, old, None)
        self.fill(region, new_first, new, (site, number))
        return call, first, old, new_first, new

    def write(self, path, steps, threads):
        turns = collections.Counter()
        with open(path, "wb") as file:
            for number in range(steps):
                site = self.random.randrange(SITES)
                if self.random.random() < 0.15:
                    slot = SLOTS + self.random.randrange(REGIONS)
                    call, *arguments = self.mapping_call(site, slot, number)
                else:
                    slot = self.random.randrange(SLOTS)
                    call, *arguments = self.heap_call(site, slot)
                file.write(struct.pack("9I", self.random.randrange(threads), site, call, slot,
                                       turns[slot], *arguments))
                turns[slot] += 1

    def totals(self, site):
        live = [size for owner, size in self.blocks.values() if owner == site]
        mapped = PAGE * sum(1 for owner in self.pages.values() if owner and owner[0] == site)
        return {"live": sum(live), "live-count": len(live), "alloc": self.allocated[site],
                "alloc-count": self.calls[site], "mapped": mapped}


@pytest.mark.parametrize("threads", [1, 2, 5, 17])
def test_totals_follow_the_model(threads):
    model = Model(SEED * 100 + threads)
    model.write("steps", 20_000, threads)
    metrics = "live", "live-count", "alloc", "alloc-count", "peak"
    whole_run([*(f"export folded {name} --metric {name}" for name in metrics),
               "export folded mapped --kind mmap", "export json all"],
              build("replay.c"), "steps", threads,
              # One arena and no thread cache: an address goes from thread to thread at once.
              env={**os.environ,
                   "GLIBC_TUNABLES": "glibc.malloc.arena_max=1:glibc.malloc.tcache_count=0"})

    assert json.loads(Path("all").read_text())["exact"]
    for site in range(SITES):
        expected = model.totals(site)
        assert {name: under(folded(name), f"site_{site}")[0] for name in expected} == expected
    if threads == 1:
        assert under(folded("peak"), "perform")[0] == model.peak
