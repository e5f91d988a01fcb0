"""A long window lets go of what has ended, and its sums stay exact."""
import json
import subprocess
from pathlib import Path

import pytest

import footprint
from support import TOOL, Process, build, folded, memscope, under

pytestmark = [pytest.mark.bpf, pytest.mark.source("bpf", "auto")]


@pytest.fixture(params=["bpf", "preload"])
def churn(request):
    """Records a series. After the work, the tool must come down to `descriptors` open files."""
    def record(children=0, threads=0, plugins=0, stacks=0, flags=(), descriptors=None):
        tool = Process(TOOL, "record", "--every", "1h", "--output", "./", *flags,
                       "--source", request.param, "--",
                       build("churn.c"), children, threads, plugins,
                       build("churn.c", "-DPLUGIN", "-shared", "-fPIC"), stacks,
                       stdin=subprocess.PIPE)
        tool.wait_for(lambda: "done" in tool.out, "the work")
        if descriptors:
            tool.wait_for(lambda: len(footprint.descriptors(tool.pid)) < descriptors, "a sweep")
        tool.popen.stdin.close()
        tool.finish()
    return record


def saved():
    return next(Path().glob("*.pb.gz"))


def value(metric, *names, kind="heap"):
    memscope("export", saved(), "folded", "out", "--metric", metric, "--kind", kind)
    return under(folded("out"), *names)[0]


def table(name):
    return json.loads(memscope("table", saved(), name, "--format", "json").out)


def losses():
    return json.loads(memscope("export", saved(), "json", "-").out)["losses"]


def test_exited_processes_are_merged(churn):
    churn(children=2309)
    assert value("at-exit", "in_child", "main") == value("alloc", "in_child") == 2309 * 101
    assert value("at-exit", "in_child", "main", kind="mmap") == 2309 * 4096
    assert (value("live"), value("peak")) == (2309 * 7, 2308 * 7 + 101)
    assert len(table("process")) < 1200 and losses() == {}


def test_exited_threads_give_their_rows_to_later_ones(churn):
    churn(threads=5003)
    assert value("alloc", "in_thread") == 5003 * 211
    assert sum(row["hit"] for row in table("thread")) == value("alloc-count")
    assert len(table("thread")) < 3000


def test_unloaded_libraries_are_closed(churn):
    churn(plugins=1009, descriptors=600)
    assert value("alloc", "in_plugin", "main") + value("alloc", "[lost]") == 1009 * 307
    assert value("alloc", "in_plugin", "main") >= 100 * 307 and set(losses()) == {"retired"}


def test_stacks_that_hold_nothing_make_room(churn):
    churn(children=3, stacks=8009, flags=["--max-stacks", "4000"])
    assert value("alloc", "branch") + value("alloc", "[lost]") == 8009 * 13
    assert value("live", "keeps", "main") == 21 and set(losses()) == {"retired"}
