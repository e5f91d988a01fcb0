"""The command language, on real targets."""
import json
import os
import re
import signal
from pathlib import Path

import pytest

from actions import ask, is_running, job, request, server, value
from profiles import FORMAT_1
from support import ROOT, TOOL, Process, build, memscope, script, until, whole_run

EXAMPLES = ROOT / "tools/examples"
bpf = pytest.mark.bpf


def test_a_script_with_a_mistake_runs_nothing():
    Path("bad").write_text("shell touch ran\nreprot\n\nwait soon\n")
    done = memscope("-x", "bad", "-e", "run", "-e", "nonsense", "--", "touch", "ran", status=2)
    assert re.findall(r"(?m)^\S+:\d+:", done.err) == ["bad:2:", "bad:4:", "-e:2:"]
    assert not Path("ran").exists()


def test_a_script_stops_at_its_first_failure():
    Path("inner").write_text("shell echo one\nshell exit 5\nshell echo two\n")
    done = script(["source inner", "shell echo three"], status=1)
    assert (done.out, done.err) == ("one\n", "inner:2: 'exit 5' exited with status 5\n")


def test_a_script_comes_from_standard_input_and_ends_at_quit():
    Path("commands").write_text("!echo one\nquit\n!echo two\n")
    with open("commands") as commands:
        assert memscope("-x", "-", stdin=commands).out == "one\n"


def test_a_closed_standard_output_is_an_error():
    done = script(["help"], status=1, preexec_fn=lambda: os.close(1))
    assert "cannot write the output" in done.err


def test_the_prompt_takes_piped_lines_and_outlives_errors():
    Path("typed").write_text("nonsense\n!echo\tone >out")
    with open("typed") as typed:
        assert "nonsense" in memscope("-i", stdin=typed).err
    assert Path("out").read_text() == "one\n"


@pytest.mark.parametrize("command", ["start", "run", "stop", "settle", "mark m", "wait", "detach",
                                     "report", "use x", "save out", "assert live == 0"])
def test_a_command_that_has_nothing_to_work_on_fails(command):
    assert script([command], status=1).err.startswith("-e:1: ")


@pytest.mark.parametrize("wait", ["sleep 1h", "shell exec sleep 3600"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_script(wait, number):
    tool = Process(TOOL, "-e", "shell touch begun", "-e", wait, "-e", "shell touch went-on")
    tool.wait_for(Path("begun").exists, "the script")
    tool.popen.send_signal(number)
    assert "interrupted" in tool.finish(1).err and not Path("went-on").exists()


@bpf
@pytest.mark.parametrize("command", ["source pipe", "open pipe", "save pipe", "export svg pipe"])
def test_a_signal_ends_the_wait_for_the_other_end_of_a_pipe(command):
    os.mkfifo("pipe")
    tool = Process(TOOL, "-e", "start", "-e", command, "--", *job("l"))
    place = Path(f"/proc/{tool.pid}/wchan")
    tool.wait_for(lambda: place.read_text() in ("fifo_open", "wait_for_partner"), "the wait")
    tool.popen.terminate()
    assert "interrupted" in tool.finish(1).err.lower()


@bpf
def test_wait_returns_for_a_window_that_closed_a_moment_before():
    script(["start", "stop --at empty_cache", "run", ask("f"), ask("e"), "sleep 100ms", "wait",
            "export folded out"], server())
    assert value("out") == 101 * 499


@bpf
def test_the_end_ends_a_launched_target_but_not_one_that_was_detached():
    launch = "launch sh -c 'echo $$ $(id -un); exec sleep 3600'"
    printed = "shell until [ $(wc -l <process0.out) = {} ]; do sleep 0.01; done"
    done = script([launch, "detach", printed.format(1), launch, "run", printed.format(2)],
                  flags=["--user", "nobody"])
    detached, user, ended, _ = done.out.split()
    assert (is_running(detached), is_running(ended), user) == (True, False, "nobody")


@bpf
def test_commands_on_saved_profiles():
    whole_run(["save small", "launch {} {}".format(*job("lll")), "start", "run", "wait",
               "save large", "diff window1 window2", "assert live == 2018"], *job("ls"))
    assert "spike" in memscope("report", "--metric", "peak", "small").out
    for order in (["large", "caller"], ["caller", "large"]):
        rows = json.loads(memscope("table", *order, "--format=json").out)
        assert [row["net"] for row in rows] == [3027]
    assert memscope("export", "large", "folded", "-").out.endswith(";leak 3027\n")
    assert "+2,018" in memscope("diff", "small", "large").out
    memscope("assert", "large", "live", "==", "3027")
    assert "live is 3027" in memscope("assert", "large", "live<3027", status=3).err
    assert "absent" in memscope("report", "absent", status=1).err


@bpf
def test_the_example_for_a_peak():
    done = memscope("-x", EXAMPLES / "peak.memscope", "--", *job("fes"))
    assert "[1 x 3000017 B]" in done.out and "fill_cache" not in done.out
    assert "spike" in Path("peak.svg").read_text() and Path("peak.pb.gz").exists()


@bpf
def test_the_example_for_a_request():
    target = Process(server())
    done = memscope("-x", EXAMPLES / "request-leak.memscope", "-p", target.pid,
                    env={**os.environ, "REQUEST": request("r")})
    assert re.search(r"Live: +1,009 B", done.out) and "leak actions.c:" in done.out
    until(lambda: is_running(target.pid), "the server to run on")


@bpf
def test_the_example_for_a_budget():
    budget = EXAMPLES / "budget.memscope"
    done = memscope("-x", budget, "-e", "launch {} {}".format(*job("S")), "-x", budget,
                    "--", *job("fes"), status=3)
    assert done.out.count("Peak:") == 2 and "failed: peak is 100000007" in done.err
    memscope("assert", "budget.pb.gz", "peak == 100000007")


@bpf
@pytest.mark.parametrize("line, said", [("exit 5", "it exited with status 5"),
                                        ("kill -9 $$", "it was ended by signal 9")])
def test_a_job_that_fails_breaks_the_budget(line, said):
    done = memscope("-x", EXAMPLES / "budget.memscope", "--", "sh", "-c", line, status=1)
    assert f"did not succeed: {said}" in done.err and Path("budget.pb.gz").exists()


@bpf
def test_success_takes_the_exit_of_a_launched_program():
    script(["run", "wait --success"], "true")
    assert "in time" in script(["run", "wait 10ms --success"], "sleep", "3600", status=1).err
    assert "launched" in memscope("-e", "wait --success", "-p", Process(server()).pid, status=1).err


@bpf
def test_a_check_of_a_target_that_has_not_run_fails():
    assert "never been released" in script(["start", "assert peak < 1M"], server(), status=3).err


@bpf
def test_a_check_that_comes_too_early_is_warned_of():
    done = script(["start", "report", "run", "assert peak < 1M", "stop",
                   "assert peak < 1M"], server())
    assert done.err.count("never been released; 'run'") == 1
    assert done.err.count("'window1' is still open") == 1 and "warning" not in done.out


@bpf
@pytest.mark.parametrize("where, status", [("nowhere", 0), ("thread", 3), ("constructor", 3)])
def test_the_budget_excuses_the_pool_of_libstdcxx_alone(where, status):
    library = build("keeper.cc", "-shared", "-fPIC", "-DLIBRARY")
    done = memscope("-x", EXAMPLES / "budget.memscope", "--",
                    build("keeper.cc", "-Wl,--no-as-needed", library),
                    env={**os.environ, "LEAK": where}, status=status)
    assert ("failed: live is" in done.err) == bool(status)


@pytest.mark.parametrize("words", ["export in html in", "table in size --output link",
                                   "diff in in --output ./in"])
def test_a_view_does_not_overwrite_its_input(words):
    saved = Path(FORMAT_1).read_bytes()
    Path("in").write_bytes(saved)
    os.symlink("in", "link")
    assert "would destroy" in memscope(*words.split(), status=1).err
    assert Path("in").read_bytes() == saved


@bpf
def test_the_summary_counts_the_rows_of_the_table_of_processes():
    done = whole_run(["report", "table process", "table process --format json --output rows"],
                     "sh", "-c", "exec sh -c 'exec {} {}'".format(*job("l")))
    assert len(json.loads(Path("rows").read_text())) == 2 and "Processes:  2;" in done.out
    assert "Note: Peak is" in done.out and "Peak is" not in done.err


@pytest.mark.parametrize("one, many", [("type", "types"), ("process", "Processes")])
def test_a_table_may_be_named_in_the_plural(one, many):
    wanted = memscope("table", FORMAT_1, one).out
    assert memscope("table", FORMAT_1, many).out == memscope("table", many, FORMAT_1).out == wanted


def test_an_assertion_warns_of_a_focus_that_matches_nothing():
    assert "no frame matched" in memscope("assert", FORMAT_1, "live < 1G", "--focus=nosuchfn").err
    assert memscope("assert", FORMAT_1, "live < 1G", "--focus=main").err == ""
