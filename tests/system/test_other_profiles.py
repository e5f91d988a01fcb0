"""The memory profiles of other runtimes."""
import gzip
import json
from pathlib import Path

import pytest

from profiles import field, write_pprof
from support import memscope


def exported():
    return json.loads(memscope("export", "in", "json", "-").out)


@pytest.mark.parametrize("types, values", [
    (["alloc_in_new_tlab_objects/count", "alloc_in_new_tlab_bytes/bytes",
      "alloc_outside_tlab_objects/count", "alloc_outside_tlab_bytes/bytes"], [2, 4000, 1, 99]),
    (["alloc_sample_objects/count", "alloc_sample_bytes/bytes"], [3, 4099]),
    (["cpu/nanoseconds", "alloc_samples/count", "alloc_size/bytes"], [9, 3, 4099]),
    (["alloc-samples/count", "alloc-size/bytes"], [3, 4099]),
    (["allocations/count", "allocations/bytes"], [3, 4099])])
def test_allocation_profiles_of_java_and_dotnet(types, values):
    write_pprof("in", [(["main", "work"], *values)], types)
    totals = exported()["totals"]
    assert (totals["alloc"], totals["alloc-count"], totals["live"]) == (4099, 3, None)


def test_an_allocation_profile_opens_on_what_it_has_but_proves_nothing_of_live():
    write_pprof("in", [(["main", "work"], 4099)], ["alloc_in_new_tlab_bytes/bytes"])
    assert "4,099" in memscope("report", "in").out
    assert "--metric alloc" in memscope("assert", "in", "live == 0", status=1).err


def test_a_period_of_cpu_time_is_no_sampling_period():
    write_pprof("in", [(["main"], 9, 4099)], ["cpu/nanoseconds", "alloc_size/bytes"], period=1000)
    assert "sampled once per" in memscope("report", "in", "--metric=alloc").out
    period_type = field(11, field(1, 1) + field(2, 2))
    Path("in").write_bytes(gzip.decompress(Path("in").read_bytes()) + period_type)
    assert "sampled once per" not in memscope("report", "in", "--metric=alloc").out


@pytest.mark.parametrize("start, remedy", [
    (b"heap profile: 2: 4096 [2: 4096] @ heapprofile\n", "pprof -proto"),
    (b"FLR\0\0\2", "jfrconv")])
def test_other_formats_say_how_to_convert_them(start, remedy):
    Path("in").write_bytes(start)
    assert remedy in memscope("report", "in", status=1).err
