"""record over a long time: periods, dumps, folders and the history."""
import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import SOURCES, TOOL, Process, Target, build, folded, memscope, script, under

pytestmark = pytest.mark.bpf

MODEL = 8000009


def stacks(path, *options):
    memscope("export", path, "folded", "stacks.txt", *options)
    return folded("stacks.txt")


def amount(path, name, *options):
    return under(stacks(path, *options), name)[0]


def facts(path):
    return json.loads(memscope("export", path, "json", "-").out)


def record(*arguments, **options):
    Path("series").mkdir(exist_ok=True)
    return Process(TOOL, "record", "--output", "series", *arguments, **options)


def files(pattern="*"):
    return sorted(Path("series").glob(pattern + ".pb.gz"))


def swell(tool):
    before = tool.out.count("swollen")
    tool.popen.stdin.write(b"\n")
    tool.popen.stdin.flush()
    tool.wait_for(lambda: tool.out.count("swollen") > before, "more memory")


def record_swelling(*arguments):
    tool = record(*arguments, "--", build("growing.c"), "swell", stdin=subprocess.PIPE)
    tool.wait_for(lambda: "swollen" in tool.out, "the model")
    return tool


def await_files(tool, more):
    before = tool.out.count(".pb.gz")
    tool.wait_for(lambda: tool.out.count(".pb.gz") >= before + more, "more files")


def check_only_drip_grows(path, least=0.8):
    growth = stacks(path, "--metric", "growth")
    assert [stack.frames[0] for stack in growth] == ["drip"]
    assert least <= growth[0].bytes / amount(path, "drip", "--metric", "alloc") <= 1


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("sampling", [[], ["--sample-bytes", "1K"]], ids=["exact", "sampled"])
def test_periods_add_up_and_their_folder_shows_the_leak(source, sampling):
    record(*SOURCES[source], *sampling, "--every", "150ms", "--duration", "2s", "--",
           build("growing.c")).finish()
    assert amount(files()[-1], "load_model") == MODEL
    assert amount(files()[-1], "load_model", "--metric", "alloc") == 0
    dripped = sum(amount(path, "drip", "--metric", "alloc") for path in files())
    assert dripped == amount(files()[-1], "drip") == amount("series", "drip")
    assert dripped == amount("series", "drip", "--metric", "alloc")
    assert amount("series", "load_model", "--metric", "alloc") == MODEL
    assert 0 < amount("series", "drip", "--when", "1s") < dripped
    check_only_drip_grows("series")


def test_growth_adds_up_over_restarts():
    for _ in range(2):
        record("--every", "100ms", "--duration", "2s", "--", build("growing.c")).finish()
    check_only_drip_grows("series")
    assert amount("series", "load_model") == MODEL
    assert amount("series", "load_model", "--metric", "peak") == MODEL


def test_a_window_has_its_history_live_and_saved():
    script(["start", "run", "sleep 2s", "stop", "export folded live --when 1s", "save saved"],
           build("growing.c"), flags=SOURCES["preload"])
    assert stacks("saved", "--when", "1s") == folded("live")
    check_only_drip_grows("saved")


@pytest.mark.parametrize("source", SOURCES)
def test_dumps_follow_the_growth_and_a_kill_leaves_the_last_profile(source):
    tool = record_swelling(*SOURCES[source], "--dump-above", "16M")
    for dumps in 1, 2:
        assert len(files()) == dumps - 1
        swell(tool)
        tool.wait_for(lambda: len(files("*-dump")) == dumps, "a dump")
    tool.popen.stdin.close()
    assert "signal 9" in tool.finish(128 + 9).out
    assert [amount(path, "load_model") for path in files()] == [2 * MODEL, 3 * MODEL, 3 * MODEL]
    assert facts(files()[-1])["ended"] == {"signal": 9, "oom": False}
    assert amount("series", "load_model", "--metric", "alloc") == 3 * MODEL


def test_keep_spares_dumps_and_the_folder_tells_of_the_gap():
    tool = record_swelling("--every", "50ms", "--keep", 2, "--dump-above", "16M")
    swell(tool)
    tool.wait_for(lambda: files("*-dump"), "a dump")
    await_files(tool, 4)
    tool.popen.stdin.close()
    tool.finish(128 + 9)
    assert len(files()) == 3 and len(files("*-dump")) == 1
    assert facts("series")["ended"]["signal"] == 9
    assert amount("series", "load_model") == 2 * MODEL
    assert "have no file" in memscope("report", "series").out


def test_usr1_saves_a_profile_of_an_attached_process():
    target = Process(build("growing.c"), "swell", stdin=subprocess.PIPE)
    target.wait_for(lambda: "swollen" in target.out, "the model")
    tool = record("-p", target.pid)
    tool.wait_for(lambda: "recording" in tool.err, "the window")
    swell(target)
    tool.popen.send_signal(signal.SIGUSR1)
    tool.wait_for(lambda: files("*-dump"), "a dump")
    assert amount(files()[0], "load_model") == MODEL and tool.status is None
    target.popen.stdin.close()
    tool.finish()
    assert amount("series/memscope.pb.gz", "load_model") == MODEL


def test_a_full_disk_loses_no_file_and_no_period():
    Path("series").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", "series"], check=True)
    try:
        tool = record_swelling("--every", "50ms")
        await_files(tool, 1)
        subprocess.run("cat /dev/zero >series/filler", shell=True, stderr=subprocess.DEVNULL)
        tool.wait_for(lambda: "No space" in tool.err, "a failure")
        earlier = {path: path.read_bytes() for path in files()}
        swell(tool)
        failures = tool.err.count("No space")
        tool.wait_for(lambda: tool.err.count("No space") > failures + 1, "more failures")
        Path("series/filler").unlink()
        await_files(tool, 1)
        tool.popen.stdin.close()
        tool.finish(128 + 9)
        assert all(path.read_bytes() == content for path, content in earlier.items())
        assert amount("series", "load_model", "--metric", "alloc") == 2 * MODEL
        assert not facts("series")["losses"]
    finally:
        subprocess.run(["umount", "--lazy", "series"], check=True)


def test_a_folder_that_is_no_series_is_refused():
    Path("series").mkdir()
    assert "has no profiles" in memscope("report", "series", status=1).err
    tools = [record_swelling("--every", "200ms") for _ in range(2)]
    for tool in tools:
        await_files(tool, 2)
    for tool in tools:
        tool.popen.stdin.close()
        tool.finish(128 + 9)
    assert "at the same time" in memscope("report", "series", status=1).err
    shutil.copy(__file__, "series/notes.pb.gz")
    assert "series/notes.pb.gz" in memscope("report", "series", status=1).err


@pytest.mark.bpf
def test_a_process_that_was_attached_to_is_killed_and_the_profile_says_so():
    target = Target(build("unusual.c"), "leaf")
    tool = Process(TOOL, "record", "--output", "saved", "-p", target.pid)
    tool.wait_for(lambda: "recording" in tool.err, "the window")
    target.work()
    target.popen.kill()
    assert "killed by signal 9" in tool.finish().err
    exported = json.loads(memscope("export", "saved", "json", "-").out)
    assert (exported["ended"], exported["totals"]["live"]) == ({"signal": 9, "oom": False}, 1009)
