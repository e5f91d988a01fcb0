"""The views of one real program agree with each other, and other programs can read them."""
import csv
import io
import json

import pytest

from support import memscope, whole_run

pytestmark = pytest.mark.bpf

SQL = ("create table t(a); insert into t select hex(value) from generate_series(1, 2003);"
       "create index i on t(a);")


def test_views_agree():
    whole_run(["save saved"], "sqlite3", ":memory:", SQL)

    def view(command, *arguments):
        return memscope(command, "saved", *arguments).out

    exported = json.loads(view("export", "json", "-"))
    totals = exported["totals"]
    assert totals["alloc-count"] > 2003
    for metric, total in totals.items():
        # A metric that only a scan gives is null.
        assert total is None or sum(stack[metric] for stack in exported["stacks"]) == total

    for table, key, metric in [("caller", "peak", "peak"), ("alloc", "net", "live"),
                               ("size", "bytes", "alloc"), ("type", "bytes", "live"),
                               ("lifetime", "hit", "alloc-count"), ("thread", "bytes", "alloc"),
                               ("process", "temporary", "temporary")]:
        as_json = json.loads(view("table", table, "--format", "json"))
        as_csv = list(csv.DictReader(io.StringIO(view("table", table, "--format", "csv"))))
        assert sum(row[key] for row in as_json) == totals[metric], table
        assert [int(row[key]) for row in as_csv] == [row[key] for row in as_json], table

    for name in "tree", "callers", "flat", "stacks":
        report = view("report", "--view", name, "--metric", "alloc", "--lines", "--sizes")
        assert f"{totals['alloc']:,} B" in report and "sqlite3" in report.split("\n\n", 1)[1]
        assert max(map(len, report.splitlines())) <= 80, name
