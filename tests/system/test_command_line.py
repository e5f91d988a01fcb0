"""The command line, and memleak's mode."""
import ast
import re
import signal
import subprocess
from pathlib import Path

import pytest

from actions import is_running, job, request, server
from support import TOOL, Process, last_report, memscope, under

bpf = pytest.mark.bpf


@pytest.mark.parametrize("line", [
    "-ap 1", "-ap1", "-p=1", "--pid=1", "--pi 1", "-p -1", "1 -a 2", "0", "-- 1 2", "1 -5",
    "-T +1_000", "-o -1", "-s 0", "-tCFPv", "--max=200 --min 1", "--per", "--sample 2", "--comb",
    "--sho --so count --sy je_ --wa --ob c --ol 1 --to 1 --tr", "-S je_ -z 1K",
    "--stack-storage-size 9 --perf-max-stack-depth 9",
])
def test_what_memleak_accepts_is_accepted(line):
    assert "BPF_" in memscope("--e", *line.split()).out


@pytest.mark.parametrize("line, status, named", [
    ("-p abc", 2, "abc"), ("--nonsense", 2, "--nonsense"), ("-aX", 2, "-X"), ("-T", 2, "-T"),
    ("--m 1", 2, "--min-size, --max-size"), ("1 2 3", 2, "'3'"), ("1.5", 2, "1.5"),
    ("-1", 2, "interval"), ("-c '", 2, "quote"), ("-c a -- b", 2, "not both"),
    ("--max=8 -z 9", 1, "-Z"), ("--sort colour", 1, "colour"), ("--max-depth 9999", 2, "4096"),
    ("--allocator f(length)", 2, "length"), ("-i -T 3", 2, "--top"), ("-i 5", 2, "'5'"),
    ("--every 1s", 2, "--every"), ("record", 2, "target"), ("record --keep 2 -p 1", 2, "--every"),
    ("-s 2 --sample-bytes 1K", 2, "not both"), ("--user nobody -p 1", 2, "--user"),
    ("-x absent", 2, "absent"), ("reprot x", 2, "'report'"), ("start", 2, "-i"),
    ("table", 2, "memscope table PROFILE WHAT"), ("report a b", 2, "memscope report PROFILE"),
])
def test_bad_usage_gets_one_line(line, status, named):
    done = memscope(*line.split(), status=status)
    assert named in done.err and done.err.count("\n") == 1 and not done.out


@pytest.mark.parametrize("line, ignored", [
    ("-O c", "-O"), ("-S je_", "--symbols-prefix"), ("-k -p 1 --allocator f(size)", "--allocator"),
    ("-p 1 --percpu", "--percpu"), ("-p 1 -c true", "-p"),
])
def test_an_option_that_is_ignored_gets_a_warning(line, ignored):
    warning = memscope("--ebpf", *line.split()).err
    assert ignored in warning and "ignored" in warning


@bpf
def test_the_exit_of_a_command_gives_a_last_report_of_any_age():
    line = "'{}' \"{}\"".format(*job("lf"))
    done = Process(Path(TOOL).with_name("memleak"), "-o", "99999", "-c", line, 9999).finish()
    assert re.match(f"Executing '{re.escape(line)}' and tracing the resulting process.\n"
                    r"Attaching to pid \d+, Ctrl\+C to quit.\n\[", done.out)
    assert [stack[:2] for stack in last_report(done.out)] == [(1009, 1), (101 * 499, 101)]


@bpf
def test_a_command_outlives_the_count():
    done = memscope("-c", "sleep 3600", "0", "2")
    assert done.out.count("Top 10 stacks") == 2
    assert is_running(re.search(r"pid (\d+)", done.out)[1])


@bpf
@pytest.mark.parametrize("flags, held", [(["-C"], 1009), (["-C", "-o", "3600000"], 0)])
def test_sigterm_gives_a_last_report(flags, held):
    target = Process(server())
    tool = Process(TOOL, "-p", target.pid, *flags, 9999)
    tool.wait_for(lambda: "Attaching" in tool.out, "the probes")
    subprocess.run(request("l"), shell=True, check=True)
    tool.popen.send_signal(signal.SIGTERM)
    assert under(last_report(tool.finish().out))[0] == held


@bpf
def test_traced_calls_are_python_tuples():
    calls = list(map(ast.literal_eval, memscope("-t", "--", *job("s")).out.splitlines()[2:]))
    address = calls[1][5].split()[-1]
    assert [(call[0], call[5]) for call in calls] == [
        (b"actions", b"alloc entered, size = 3000017"),
        (b"actions", b"alloc exited, size = 3000017, result = " + address),
        (b"actions", b"free entered, address = " + address + b", size = 3000017")]
