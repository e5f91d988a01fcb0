"""Scans that are joined to a window: the `scan` command, and --scan."""
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from scans import LOST, LOST_BYTES, table, totals
from session import Window
from support import (LIBRARIES, TOOL, Process, Target, build, folded, memscope, script, under,
                     whole_run)

pytestmark = pytest.mark.bpf

SAVE = "save scan.pb.gz"


@pytest.fixture(params=["bpf", "preload"])
def flags(request):
    return ["--scan", "--source", request.param]


def stacks(metric, *options):
    memscope("export", "scan.pb.gz", "folded", "out", "--metric", metric, *options)
    return folded("out")


def leaks(*options):
    found = stacks("leaked", *options)
    return {name: under(found, name)[0] for name in LOST}, sum(stack.bytes for stack in found)


EXPECTED = {name: size for name, (size, _) in LOST.items()}, LOST_BYTES


def losses():
    return json.loads(memscope("export", "scan.pb.gz", "json", "-").out)["losses"]


def scan_after(scenario, flags=()):
    """Scans with a window open on the scenario."""
    target = Target(build("owners.c"), scenario)
    with Window([target.pid], [SAVE], flags, end="scan"):
        target.work()


@pytest.mark.parametrize("wrapper", [
    pytest.param([], id="alone"), pytest.param(["sh", "-c", '"$@"; true', "sh"], id="sh"),
    pytest.param(["timeout", "60"], id="timeout", marks=pytest.mark.guest),
])
def test_leaks_at_exit(flags, wrapper):
    failure = whole_run([SAVE, "assert leaked == 0"], *wrapper, build("owners.c"), "owners",
                        flags=flags, status=3)
    assert "leaked is" in failure.err and losses() == {}
    assert leaks("--process", "owners") == EXPECTED
    indirect = stacks("indirect")
    assert [under(indirect, name)[0] for name in LOST] == [0, 502 * 104, 101 * 56]


@pytest.mark.parametrize("library", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4",
                                     "libmimalloc.so", "musl"])
def test_other_allocators(flags, library):
    program = (build("owners.c", compiler="musl-gcc") if library == "musl"
               else build("owners.c", "-Wl,--no-as-needed", f"-l:{library}"))
    whole_run([SAVE], program, "owners", flags=flags)
    # tcmalloc leaks a block of its own.
    found = leaks("--focus", "^owners$")
    if (LIBRARIES / library).resolve().name.startswith("libmimalloc.so.3"):
        # It keeps a pointer to the first block of each page, which holds that block.
        assert all(size <= EXPECTED[0][name] for name, size in found[0].items())
        assert found[0]["lose_records"] >= 0.99 * EXPECTED[0]["lose_records"]
    else:
        assert found == EXPECTED
    memscope("assert", "scan.pb.gz", "leaked <= 1G")


def test_a_window_that_missed_the_start_does_not_vouch_for_an_unknown_heap():
    target = Target(build("owners.c"), "owners", LD_PRELOAD="libtcmalloc_minimal.so.4")
    done = script(["start", "scan", "assert leaked == 0"], flags=["-p", target.pid], status=3)
    assert "data was lost (heap)" in done.err


@pytest.mark.parametrize("scenario, leaked", [
    ("exit_on_litter", 9000), ("exit_in_thread", 211 * 200), ("threads", 7000), ("busy", 0),
    ("forks", 211 * 200 + 1000), ("fragments", 0),
])
def test_ways_to_exit(flags, scenario, leaked):
    whole_run([SAVE, f"assert leaked == {leaked}"], build("owners.c"), scenario, flags=flags)


@pytest.mark.parametrize("command", [["perl", "-e", "@a = map [$_], 1..999"],
                                     ["tar", "cf", "/dev/null", "/etc/passwd"]],
                         ids=lambda command: command[0])
def test_real_programs_agree_with_valgrind(flags, command):
    report = subprocess.run(["valgrind", "--run-libc-freeres=no", *command], capture_output=True,
                            text=True).stderr.replace(",", "")
    direct, indirect = (int(re.search(rf"{kind} lost: (\d+)", report)[1])
                        for kind in ("definitely", "indirectly"))
    # Unlike valgrind, a scan follows an old pointer in a block's unset bytes. Whether one hides a
    # leak depends on the addresses of that run.
    expected = pytest.approx((direct + indirect, indirect), rel=0.01)
    for _ in range(4):
        whole_run([SAVE], *command, flags=flags)
        found = totals()["leaked"], totals()["indirect"]
        assert found[0] <= direct + indirect
        if found == expected:
            break
    assert direct > 0 and found == expected


@pytest.mark.parametrize("options, leaked", [((), 1000), (("-DUSES_SLACK",), 0)])
def test_slack_holds_a_block_only_in_a_program_that_may_use_it(flags, options, leaked):
    whole_run([SAVE, f"assert leaked == {leaked}"], build("slack.c", *options), flags=flags)


def test_slack_holds_a_block_in_a_static_program_whose_symbols_are_elsewhere():
    shutil.copy(build("slack.c", "-DUSES_SLACK", "-static"), "program")
    subprocess.run("objcopy --only-keep-debug program program.debug && "
                   "objcopy -S --add-gnu-debuglink=program.debug program", shell=True, check=True)
    whole_run(["assert leaked == 0", "assert live >= 1042"], "./program", flags=["--scan"])


def test_sampling_leaves_the_total_exact(flags):
    whole_run([SAVE, f"assert leaked == {LOST_BYTES}"], build("owners.c"), "owners",
              flags=[*flags, "--sample-bytes", "4K"])
    found = stacks("leaked")
    assert 0 < under(found, "owners")[0] < under(found, "[untraced]")[0]


def test_a_process_that_was_not_scanned_is_a_loss(flags):
    done = whole_run([SAVE, "assert leaked == 0"], build("owners.c"), "killed", flags=flags,
                     status=3)
    assert "data was lost (unscanned)" in done.err and losses()["unscanned"] == 1
    assert "Leaked:     not known" in memscope("report", "scan.pb.gz").out


def test_without_a_scan_leaked_is_an_error():
    assert "--scan" in whole_run(["assert leaked == 0"], "true", status=1).err


def test_leaksanitizer_and_gdb_work_in_the_tree(flags):
    checked, plain = build("owners.c", "-fsanitize=leak"), build("owners.c")
    line = f"{checked} owners; gdb -q -batch -ex run --args true; {plain} owners"
    done = whole_run([SAVE], "sh", "-c", line, flags=flags)
    assert "LeakSanitizer: detected memory leaks" in done.err and "exited normally" in done.out
    assert leaks()[0] == EXPECTED[0]


def test_an_ordinary_user_can_check_for_leaks():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        tool, _, program = (shutil.copy(path, folder) for path in (
            TOOL, Path(TOOL).with_name("libmemscope_sampler.so"), build("owners.c")))
        lines = ["start", "run", "wait --success", f"assert leaked == {LOST_BYTES}"]
        Process("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--no-new-privs",
                "--bounding-set=-all", tool, "--scan", "-e", "\n".join(lines), "--", "timeout", 60,
                program, "owners", cwd=folder).finish()


def test_each_file_of_a_series_has_a_scan():
    target = Target(build("owners.c"), "owners")
    os.mkdir("series")
    tool = Process(TOOL, "record", "--scan", "--every", "100ms", "-o", "series", "-p", target.pid)
    tool.wait_for(lambda: "recording" in tool.err, "the window")
    target.work()
    before = len(tool.out.split())
    tool.wait_for(lambda: len(tool.out.split()) > before + 2, "two more files")
    for path in tool.out.split()[before + 1:before + 3]:
        shutil.copy(path, "scan.pb.gz")
        assert leaks() == EXPECTED


def test_a_scan_while_the_window_is_open():
    scan_after("owners")
    assert leaks() == EXPECTED
    assert table("holder", "holder")["settings"] == 307 * 136
    tree = memscope("report", "scan.pb.gz", "--view", "holders", "--min-percent", "0").out
    assert "[blocks from lose_records]" in tree
    report = memscope("report", "scan.pb.gz", "--metric", "leaked", "--view", "stacks").out
    assert re.search(r"52,208 +502 +52,208  new_link", report)
    assert re.search(r"42,200 +211 +0  lose_records", report)


def test_pinned_and_resident_have_stacks():
    scan_after("fragments")
    assert under(stacks("pinned"), "pin")[0] == pytest.approx(503 * 16 * 4016, rel=0.01)


def test_blocks_that_the_window_leaves_out_are_untraced():
    scan_after("owners", flags=["-z", "150"])
    found = stacks("leaked")
    assert under(found, "lose_records")[0] == 211 * 200
    assert under(found, "[untraced]")[0] == LOST_BYTES - 211 * 200
    assert sum(table("holder", "holder").values()) == totals()["live"]


def test_a_window_on_a_running_process_ends_with_a_scan():
    target = Target(build("owners.c"), "owners")
    with Window([target.pid], [SAVE], ["--scan"]):
        target.work()
    assert leaks() == EXPECTED
    target.release()
    target.finish()


def test_a_launched_process_is_scanned_while_it_runs(flags):
    os.mkfifo("input")
    script(["start", "run", "shell exec 3>input; echo >&3; until grep -q done said; do sleep 0.01; "
            "done; sleep 600 >&3 &", "scan", SAVE, "stop", f"assert leaked == {LOST_BYTES}"],
           "sh", "-c", f"exec {build('owners.c')} owners <input >said", flags=flags)
    assert leaks() == EXPECTED


def test_stop_at_ends_with_a_scan():
    whole = ["start", "stop --at lose_list", "run", "wait", SAVE]
    script(whole, build("owners.c"), "records_then_list", flags=["--scan"])
    assert under(stacks("leaked"), "lose_records")[0] == 211 * 200
    assert under(stacks("leaked"), "lose_cycles")[0] == 0 and losses() == {}


def test_suppressions_take_the_kinds_that_they_name():
    def left(text):
        Path("suppressions").write_text(text)
        return leaks("--suppress", "suppressions")[0]

    def entry(kinds, function):
        return f"{{\nname\nMemcheck:Leak\nmatch-leak-kinds: {kinds}\n...\nfun:{function}\n}}\n"

    whole_run([SAVE], build("owners.c"), "owners", flags=["--scan"])
    assert left(entry("reachable", "lose_records")) == EXPECTED[0]
    assert left(entry("definite", "lose_list"))["lose_list"] == 502 * 104
    assert left(entry("indirect", "lose_list"))["lose_list"] == 104
    assert left(entry("definite,indirect", "lose_cycles"))["lose_cycles"] == 0
    # As in LeakSanitizer, the links go with the head, though their stacks do not match.
    assert left("leak:^new_head$\n") == {**EXPECTED[0], "lose_list": 0}


@pytest.mark.parametrize("words", [["--scan", "-p", "1"], ["record", "--scan", "--kernel"],
                                   ["record", "--scan", "--listen", "socket", "-p", "1"]])
def test_where_a_scan_cannot_be_shown_it_is_refused(words):
    assert "scan" in memscope(*words, status=2).err
