"""Programs that do unusual things survive, and are counted."""
import signal
from pathlib import Path

import pytest

from session import Window, load
from support import LIBRARIES, Process, Target, build, folded, script, under, whole_run

pytestmark = [pytest.mark.bpf, pytest.mark.source("bpf", "auto")]

MIB = 1 << 20
EXPORTS = ["export folded out", "export folded mapped --kind mmap", "export json json"]


def value(path, *names):
    return under(folded(path), *names)[0]


def survives(scenario, *link, flags=(), compiler=None):
    done = whole_run(EXPORTS, build("unusual.c", *link, compiler=compiler), scenario, flags=flags)
    assert "exited with status 0" in done.err


@pytest.mark.parametrize("scenario, flags", [
    ("handler_maps", []),
    pytest.param("handler_maps_on_a_higher_stack", [], marks=pytest.mark.guest),
    ("handler_maps_on_a_higher_stack", ["--sample-bytes", "512K"])])
def test_a_handler_maps_memory_whatever_it_interrupts(scenario, flags):
    survives(scenario, flags=flags)
    assert value("mapped", "keeps_a_mapping", "main") == value("mapped") == 53 * MIB
    assert load("json")["losses"] == {}


@pytest.mark.guest
def test_mappings_that_go_round_mmap():
    survives("raw_memory")
    assert {stack.frames[0]: stack.bytes for stack in folded("mapped")} == {
        "by_syscall": 64 * MIB, "by_sbrk": 4003, "by_shmat": 3 * MIB}
    assert 64 * MIB < load("json")["resident_peak_bytes"] < 72 * MIB


def test_a_detached_musl_thread_unmaps_its_own_stack():
    survives("detached_threads", compiler="musl-gcc")
    assert value("mapped", "detached_threads") == 0


@pytest.mark.source("bpf")
def test_a_static_program_moves_its_code():
    survives("moves_its_code", "-static")
    assert "unprobed" in load("json")["losses"]


def test_a_second_run_has_probes_from_its_birth_and_moves_its_code():
    program = build("unusual.c", "-static")
    script(["start", "run", "wait --success"], "sh", "-ec",
           f"for i in 1 2 3; do {program} moves_its_code; sleep 0.2; done")


@pytest.mark.source("bpf")
def test_a_probed_function_is_copied_back_into_fresh_memory():
    survives("rewrites_its_code", flags=["--allocator", "movable_get(size)"])
    assert value("out", "movable_get", "rewrites_its_code", "main") == 1013
    assert "unprobed" in load("json")["losses"]


def test_code_that_was_moved_before_the_window_keeps_its_names():
    target = Target(build("unusual.c"), "rewrites_its_code")
    target.release()
    target.wait_for(lambda: "moved" in target.out, "the move")
    with Window([target.pid], EXPORTS):
        target.work()
    assert value("out", "movable_get", "rewrites_its_code", "main") == 1013
    assert load("json")["losses"] == {}


@pytest.mark.source("bpf")
def test_a_debuggers_breakpoint_in_the_place_of_a_probe_is_a_loss():
    target = Target(build("unusual.c"), "leaf")
    gdb = Process("gdb", "-q", "-nx", "-batch", "-iex", "set debug-file-directory /nowhere",
                  "-p", target.pid, "-ex", "break *__libc_malloc", "-ex", "shell touch armed",
                  "-ex", "continue")
    status = Path(f"/proc/{target.pid}/status")
    gdb.wait_for(lambda: Path("armed").exists() and "tracing stop" not in status.read_text(),
                 "the breakpoint")
    with Window([target.pid], EXPORTS):
        target.popen.send_signal(signal.SIGINT)  # gdb takes it, and detaches
        gdb.finish()
        target.work()
    assert "unprobed" in load("json")["losses"]


@pytest.mark.source("bpf")
def test_a_pool_function_returns_on_another_thread():
    survives("fibre_migrates", flags=["--allocator", "pool_get(size)"])
    assert (value("out", "in_fibre"), value("out", "leaf")) == (1019 + 1021, 1009)


def test_a_program_that_is_an_argument_of_the_loader():
    whole_run(EXPORTS, next(LIBRARIES.glob("ld-linux-*")), build("unusual.c"), "leaf")
    assert value("out", "leaf", "main") == 1009
    assert load("json")["losses"] == {}


def test_a_budget_for_one_function_holds_at_its_own_peak():
    argv = build("unusual.c"), "two_peaks"
    whole_run(["assert peak <= 100M --focus parse"], *argv)
    whole_run(["assert peak < 100M --focus parse"], *argv, status=3)


def test_a_sampled_peak_is_not_the_highest_point_of_the_noise():
    # The standard error is 5%, and the noise reaches over 20%.
    peaks = []
    for _ in range(5):
        survives("steady", flags=["--sample-bytes", "40K"])
        peaks.append(load("json")["totals"]["peak"])
    assert sum(peaks) / len(peaks) == pytest.approx(16 * MIB, rel=0.11)
