"""Saved profiles: our own views of them, and the real readers and writers of pprof."""
import csv
import gzip
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from profiles import (FORMAT_1, FORMAT_2, FROM_ARM64, LEDGER_TOTALS, field, record_ledger,
                      write_pprof)
from support import TARGETS, TOOL, Process, build, folded, go, memscope, script, under

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
NOBODY = 65534
WITHOUT_AT_EXIT = {key: n for key, n in LEDGER_TOTALS.items() if "at-exit" not in key}


def pprof_total(sample_type, *arguments):
    unit = ["-unit=B"] if sample_type.endswith("space") else []
    top = go("tool", "pprof", "-top", f"-sample_index={sample_type}", *unit, *arguments).decode()
    return int(re.search(r"of (\d+)B? total", top)[1])


def report(path, *options):
    return json.loads(memscope("export", path, "json", "-", *options).out)


def table(path, name, *options):
    return json.loads(memscope("table", path, name, "--format=json", *options).out)


def stacks(path, *options):
    memscope("export", path, "folded", "stacks.txt", *options)
    return folded("stacks.txt")


def known_totals(document):
    return {key: n for key, n in document["totals"].items() if n is not None}


def test_format_1_is_still_read():
    assert known_totals(report(FORMAT_1)) == WITHOUT_AT_EXIT
    assert "record it anew" in memscope("report", FORMAT_1, "--metric=at-exit", status=1).err
    assert report(FORMAT_1)["exact"]
    assert report(FORMAT_1, "--kind=mmap")["totals"]["live"] == 65536
    assert under(stacks(FORMAT_1, "--sizes"), "[3 x 5000 B]", "read_statements", "main")[0] == 15000
    assert under(stacks(FORMAT_1, "--lines"), "open_accounts /src/ledger.c:15")[0] == 2424
    assert under(stacks(FORMAT_1, "--types"), "[101 x account]", "open_accounts")[0] == 2424
    assert under(stacks(FORMAT_1, "--older=1ms"))[0] == 24424
    assert under(stacks(FORMAT_1, "--older=1h"))[0] == 0
    assert len(table(FORMAT_1, "alloc")) == 111
    assert sum(row["hit"] for row in table(FORMAT_1, "lifetime")) == 165
    assert [row["name"] for row in table(FORMAT_1, "thread")] == ["ledger"]
    assert "balance" in memscope("layout", FORMAT_1, "account").out
    assert '"marks":[["opened",' in memscope("export", FORMAT_1, "html", "-").out


def test_format_2_is_still_read():
    found = report(FORMAT_2)
    assert known_totals(found) == {**LEDGER_TOTALS, "at-exit": 24424, "at-exit-count": 111}
    assert (found["ended"], found["resident_peak_bytes"]) == ({"status": 0}, 1077248)
    assert under(stacks(FORMAT_2, "--metric=at-exit"), "open_accounts")[0] == 2424
    assert {row["frag"] for row in table(FORMAT_2, "caller")} == {None}
    assert "frag" not in memscope("table", FORMAT_2, "caller").out.lower()
    assert "111 blocks, left at exit" in memscope("report", FORMAT_2).out
    assert pprof_total("at_exit_space", FORMAT_2) == 24424


def test_a_profile_that_was_saved_on_arm64():
    totals = report(FROM_ARM64)["totals"]
    assert [totals[key] for key in ("live", "peak", "alloc")] == [24424, 124427, 127819]
    assert under(stacks(FROM_ARM64), "open_accounts", "day", "main", "_start")[0] == 2424
    assert {row["type"]: row["objects"] for row in table(FROM_ARM64, "type")}["account"] == 101


def test_budgets_get_the_bounds_that_each_format_gives():
    budget = ["peak <= 100003", "--focus=borrow"]
    assert "between 100003 (97.7 KiB) and 103395 " in memscope("assert", FORMAT_1, *budget,
                                                               status=3).err
    assert "between 100003 (97.7 KiB) and 100067 " in memscope("assert", FORMAT_2, *budget,
                                                               status=3).err
    assert "does not have" in memscope("assert", FORMAT_1, "resident-peak < 2M", status=1).err
    memscope("assert", FORMAT_2, "resident-peak < 2M")
    memscope("assert", FORMAT_2, "resident-peak < 2M", "--focus=main", status=2)


@pytest.mark.bpf
def test_every_view_of_a_file_is_that_of_the_window():
    views = ["report", "report --view callers --metric peak --lines", "layout account",
             "export folded - --metric alloc --sizes --types", "export folded - --older 1ms",
             "export json - --kind mmap", "export svg - --sizes", "export html -",
             *(f"table {name}" for name in "caller alloc size type lifetime thread".split())]
    live = record_ledger(build("ledger.c"), ["save saved", *views])
    assert script(["open saved", *views]).out == live.out
    assert {"growth": 0, **known_totals(report("saved"))} == {**LEDGER_TOTALS, "growth": 0}


@pytest.fixture
def saved():
    """The ledger as today's code writes it."""
    script([f"open {FORMAT_1}", "save saved"])
    return "saved"


def test_pprof_shows_the_same_totals(saved):
    for sample_type, metric in [("alloc_objects", "alloc-count"), ("alloc_space", "alloc"),
                                ("inuse_objects", "live-count"), ("inuse_space", "live"),
                                ("peak_space", "peak")]:
        assert pprof_total(sample_type, saved) == LEDGER_TOTALS[metric]
    assert pprof_total("mmap_inuse_space", saved) == 65536
    top = go("tool", "pprof", "-top", "-lines", "-unit=B", "-tagfocus=bytes=5000B", saved).decode()
    assert re.search(r"15000B .* read_statements /src/ledger.c:25", top)
    assert "host: Total" in go("tool", "pprof", "-tags", saved).decode()


def test_files_that_pprof_merged_add_up(saved):
    Path("merged").write_bytes(go("tool", "pprof", "-proto", saved, FORMAT_1))
    assert pprof_total("inuse_space", "merged") == 2 * 24424
    assert known_totals(report("merged")) == {key: 2 * n for key, n in WITHOUT_AT_EXIT.items()}
    for options in (["--lines", "--metric=peak"], ["--kind=mmap"]):
        assert stacks("merged", *options) == [stack._replace(bytes=2 * stack.bytes)
                                              for stack in stacks(saved, *options)]
    assert under(stacks("merged", "--types", "--sizes"), "[202 x 24 B]", "[202 x account]")[0]
    assert "lifetime" in memscope("table", "merged", "lifetime", status=1).err


def test_a_heap_profile_of_go_is_read():
    Path("heap").write_bytes(go("run", TARGETS / "hoard.go"))
    assert under(stacks("heap", "--sizes"), "[101 x 4096 B]", "main.hoard")[0] == 101 * 4096
    assert report("heap")["totals"]["alloc"] == pprof_total("alloc_space", "heap")
    assert "peak" in memscope("report", "heap", "--metric=peak", status=1).err


def test_flamegraph_draws_the_folded_stacks():
    stacks(FORMAT_1, "--sizes")
    svg = subprocess.check_output(["perl", FLAMEGRAPH, "stacks.txt"], text=True)
    assert "all (24,424 samples" in svg and "[7 x 1000 B] (7,000 samples" in svg


def test_a_profile_passes_through_a_pipe():
    line = f"'{TOOL}' -e 'open {FORMAT_1}' -e 'save -' | '{TOOL}' export - json /dev/stdout"
    assert known_totals(json.loads(Process("sh", "-c", line).finish().out)) == WITHOUT_AT_EXIT


def test_a_profile_of_time_is_refused():
    write_pprof("cpu", [(["main"], 1, 10)], types=["samples/count", "cpu/nanoseconds"])
    assert "not of memory" in memscope("report", "cpu", status=1).err


@pytest.mark.parametrize("level, limit", [(9, "500 times its size"), (1, "512 MiB")])
def test_a_file_that_unpacks_past_a_limit_is_refused(level, limit):
    Path("bomb").write_bytes(gzip.compress(field(99, bytes(8 << 20)), level) * 300)
    assert f"past the limit of {limit}" in memscope("report", "bomb", status=1).err


def test_reading_stops_at_the_first_stack_that_is_too_deep():
    malformed = (["main"], 1)
    write_pprof("deep", [(["main"] * 65537, 1, 7), malformed])
    assert "past the limit of 65536 frames" in memscope("report", "deep", status=1).err


def test_names_stay_text_in_csv_and_on_the_terminal():
    write_pprof("hostile", [(["main", '=cmd("a,b")\n\x1b[2J\udcff'], 1, 7)])
    assert r"\x0a\x1b[2J\xff" in memscope("report", "hostile").out
    _, row = csv.reader(memscope("table", "hostile", "caller", "--format=csv").out.splitlines())
    assert 'cmd("a,b")' in row[0] and not row[0].startswith("=")


@pytest.mark.bpf  # for root
def test_under_sudo_a_file_belongs_to_the_caller():
    Path("old").write_text("root's")
    script([f"open {FORMAT_1}", "save old", "export svg new"],
           env={**os.environ, "SUDO_UID": str(NOBODY), "SUDO_GID": "100"})
    for name in "old", "new":
        assert (os.stat(name).st_uid, os.stat(name).st_gid) == (NOBODY, 100)


@pytest.mark.bpf  # for root
def test_a_planted_link_leads_only_to_its_owners_files():
    for folder in "roots", "theirs":
        os.mkdir(folder, 0o755)
    os.chown("theirs", NOBODY, NOBODY)
    Path("roots/precious").write_text("whole")
    os.chmod("roots/precious", 0o644)
    for link, target in ("file", "roots/precious"), ("folder", "roots"), ("own", "theirs"):
        os.symlink(target, link)
        os.lchown(link, NOBODY, NOBODY)
    for path in "file", "folder/precious", "folder/new":
        assert "symbolic link" in script([f"open {FORMAT_1}", f"save {path}"], status=1).err
    assert os.listdir("roots") == ["precious"] and Path("roots/precious").read_text() == "whole"
    script([f"open {FORMAT_1}", "save own/new"])
    assert os.listdir("theirs") == ["new"]
