"""memscope record."""
import gzip
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from actions import job, request, server
from support import TOOL, Process, memscope

pytestmark = pytest.mark.bpf


def test_a_job_that_frees_everything_shows_its_peak():
    done = memscope("record", *job("s"))
    assert "3,000,017" in done.out and "spike" in done.out
    memscope("assert", "memscope.pb.gz", "peak == 3000017")


def test_a_bad_folder_is_refused_before_the_command_runs():
    done = memscope("record", "-o", "nowhere/out", "--", "touch", "ran", status=1)
    assert "nowhere/out" in done.err and not Path("ran").exists()


def test_a_signal_ends_the_window_and_keeps_it():
    target = Process(server())
    tool = Process(TOOL, "record", "--output=out", "-p", target.pid)
    tool.wait_for(lambda: "recording" in tool.err, "the window")
    subprocess.run(request("l"), shell=True, check=True)
    tool.popen.send_signal(signal.SIGTERM)
    assert "leak" in tool.finish().out and target.status is None
    memscope("assert", "out", "live == 1009")


def test_a_duration_ends_the_window():
    memscope("record", "--duration", "100ms", "--", "sleep", "3600")
    assert Path("memscope.pb.gz").exists()


def test_a_series_keeps_the_newest_and_labels_them():
    Path("series").mkdir()
    Path("series/memscope-20000101T000000.000Z.pb.gz").write_text("of an earlier run")
    tool = Process(TOOL, "record", "--every", "50ms", "--keep", "2", "--service", "checkout",
                   "--output", "series", "--", server())
    tool.wait_for(lambda: len(tool.out.split()) >= 4, "four profiles")
    Path("requests").write_text("q")
    written = tool.finish(7).out.split()
    earlier, *kept = sorted(map(str, Path("series").iterdir()))
    assert kept == written[-2:] and "2000" in earlier
    data = gzip.decompress(Path(kept[0]).read_bytes())
    assert b"checkout" in data and socket.gethostname().encode() in data
    assert "status 7" in tool.err


def test_a_missing_folder_gets_its_remedy():
    assert "mkdir" in memscope("record", "--every=1s", "-o", "new/", "--", "true", status=1).err


@pytest.mark.parametrize("output", ["-", "/dev/stdout"])
def test_a_profile_on_standard_output_has_it_to_itself(output):
    done = memscope("record", "-o", output, "--", "sh", "-c", "echo $((5 * 7))th")
    assert "35th\n" in done.err
    memscope("report", "process0.out")


def test_leftovers_do_not_hide_the_peak():
    assert "spike" in memscope("record", *job("ls")).out
    assert "spike" not in memscope("report", "memscope.pb.gz").out
    for options, metric in ([], 2), (["--metric=live"], 0), (["--older=1ms"], 0):
        page = memscope("export", "memscope.pb.gz", "html", "-", *options).out
        assert f'"kind":"heap","metric":{metric},' in page
