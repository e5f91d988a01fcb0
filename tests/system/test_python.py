"""Python's frames, with Debian's python3. pythons.py runs the same with each other version."""
import collections
import re
import signal
import subprocess
from pathlib import Path

import pytest

from session import Window, load
from support import (ROOT, SOURCES, TARGETS, Target, build, folded, go, memscope, script, whole_run)

CALLS = TARGETS / "python_calls.py"
OBJECTS = TARGETS / "python_objects.py"
EVALUATOR = "_PyEval_EvalFrameDefault"

pytestmark = pytest.mark.bpf
each_source = pytest.mark.parametrize("source", SOURCES)


@pytest.fixture
def python():
    return "/usr/bin/python3"


def ask(python, expression):
    return subprocess.check_output([python, "-c", f"import sys, sysconfig; print({expression})"],
                                   text=True).strip()


def line_of(mark, path=CALLS):
    lines = path.read_text().splitlines()
    return f"{path}:{1 + next(i for i, line in enumerate(lines) if line.endswith(f'# {mark}'))}"


def record(*argv, flags=()):
    return whole_run(["save run.pb.gz"], *argv, flags=flags)


def stacks(*options, metric="alloc", profile="run.pb.gz"):
    memscope("export", profile, "folded", "out", "--metric", metric, *options)
    return folded("out")


def frames_of(found, size):
    [frames] = [stack.frames for stack in found if stack.bytes == size]
    return frames


def names(frames):
    return [frame.split()[0] for frame in frames]


def check_calls(python):
    method = "load" if ask(python, "sys.version_info < (3, 11)") == "True" else "Loader.load"
    found = stacks("--lines", "--frames", "python", "--sizes")
    by_size = {int(re.sub(r"\D", "", stack.frames[0].split("x")[-1])): stack.frames[1:]
               for stack in found if re.fullmatch(r"\[1 x [\d,]+ B\]", stack.frames[0])}
    by_size.update({stack.bytes: stack.frames[1:] for stack in found if stack.bytes > 1000000})
    outside = [f"main {line_of('load')}", f"<module> {CALLS}:{len(CALLS.read_text().splitlines())}"]
    assert by_size[1000003] == [f"{method} {line_of('first')}", *outside]
    assert by_size[1000033] == [f"{method} {line_of('second')}", *outside]
    assert by_size[1000037][:2] == [f"weigh {line_of('callback')}", f"main {line_of('sorted')}"]
    assert names(by_size[1000039]) == ["rows", "main", "<module>"]
    for size, mark in (1000081, "coroutine"), (1000099, "cancelled"):
        assert by_size[size][0] == f"fetch {line_of(mark)}"
        assert names(by_size[size])[1] == "handle" and names(by_size[size])[-1] == "<module>"
    assert by_size[1000117][0] == f"in_thread {line_of('thread')}"
    assert names(by_size[1000117])[-1].endswith("_bootstrap")
    assert by_size[1000121] == [f"in_foreign_thread {line_of('foreign')}"]
    assert by_size[1000133][0] == "<module> long.py:9001"
    assert set(by_size[1000151]) == {f"descend {line_of('deep')}", "[truncated]"}

    made = collections.Counter()
    for stack in stacks("--lines", "--frames", "python", "--focus", "^libc$|ffi"):
        made[stack.frames[0]] += stack.bytes
    for i in range(10, 50):
        assert (made[f"made{i} made.py:2"], made[f"same made{i}.py:2"]) == (20000 + i, 21000 + i)
    for i, name in enumerate(["größe", "大小", "𠀀"]):
        assert made[f"{name} /{name}/é.py:70002"] == 22000 + i

    mixed = stacks()
    frames = frames_of(mixed, 1000037)
    assert frames.index("ffi_call") < frames.index("weigh") < frames.index("main") - 2
    assert "__libc_start_main" in frames[-2:]
    assert not [stack for stack in mixed if EVALUATOR in stack.frames]


@each_source
def test_frames_of_a_launched_program(python, source):
    assert "warning" not in record(python, CALLS, flags=SOURCES[source]).err
    check_calls(python)
    assert names(frames_of(stacks("--frames", "python"), 1000159)) == ["in_child", "main",
                                                                       "<module>"]


@each_source
def test_frames_of_a_running_process(python, source):
    library = {"LD_PRELOAD": str(ROOT / "build/tools/libmemscope_sampler.so")}
    target = Target(python, CALLS, **(library if source == "preload" else {}))
    go_on = (f"shell echo >/proc/{target.pid}/fd/0; "
             f"until grep -q done /proc/{target.pid}/fd/1; do sleep 0.01; done")
    script(["start", go_on, "stop", "save run.pb.gz"],
           flags=[*SOURCES[source], "-p", target.pid, "--no-follow-children"])
    check_calls(python)


def test_frames_when_every_object_is_counted(python):
    record(python, CALLS, flags=["--python-objects", *SOURCES["preload"], "-z", "20000"])
    check_calls(python)


def test_frames_in_loops(python):
    loops = TARGETS / "python_loops.py"
    record(python, loops, flags=["--python-objects", *SOURCES["preload"], "-z", "30000"])
    found = {(names(stack.frames)[1], stack.frames[2].split()[1]): stack.bytes
             for stack in stacks("--lines", "--frames", "python", "--focus", "^make$")}
    header = int(ask(python, "sys.getsizeof(b'')"))
    calls = ("left", "one", 30000), ("right", "two", 31000), ("left", "three", 32000)
    for name, mark, size in calls:
        assert found.pop((name, line_of(mark, loops))) == 1009 * (size + header)
    assert {name: size for (name, _), size in found.items()} == {
        f"made{i:03}": 211 * (40000 + i + header) for i in range(101)}


def test_a_budget_is_not_proved_while_small_objects_go_uncounted(python):
    leak = "import os; kept = [(i,) for i in range(500000)]; os._exit(0)"
    record(python, "-c", leak)
    memscope("assert", "run.pb.gz", "live <= 100M")
    assert "add --python-objects" in memscope("assert", "run.pb.gz", "live <= 20M", status=3).err


def by_line(found):
    lines = collections.Counter()
    for stack in found:
        lines[stack.frames[0].split()[-1]] += stack.bytes
    return lines


def assert_agree(ours, theirs, lines_wanted):
    large = {line for line in [*ours, *theirs] if line.endswith(tuple("0123456789"))
             and "frozen" not in line and max(ours.get(line, 0), theirs.get(line, 0)) > 400000}
    assert len(large) >= lines_wanted
    assert {line: ours.get(line) for line in large} == pytest.approx(
        {line: theirs.get(line) for line in large}, rel=0.02)


def traced_by_tracemalloc(python, *arguments):
    rows = subprocess.check_output([python, OBJECTS, "tracemalloc", *arguments], text=True)
    return {line: int(size) for line, size in map(str.split, rows.splitlines())}


def test_objects_by_line_are_those_of_tracemalloc(python):
    record(python, "-I", OBJECTS, flags=["--python-objects", *SOURCES["preload"]])
    assert_agree(by_line(stacks("--lines", "--frames", "python", metric="live")),
                 traced_by_tracemalloc(python), 5)


@each_source
def test_damaged_objects_harm_nothing_and_get_no_wrong_name(python, source):
    done = whole_run(["report --view flat", "save run.pb.gz"], python, TARGETS / "python_damage.py",
                     flags=SOURCES[source])
    assert "survived" in done.out and "exited with status 0" in done.err
    assert "allocations lack some of their Python frames" in " ".join(done.out.split())
    found = stacks("--frames", "python", "--focus", "with_word")
    named = {name for stack in found for name in stack.frames} - {"[unknown Python function]"}
    assert named == {"with_word", "victim", "<module>"}


def embedding(python, source_file):
    include, folder, version = ask(python, "*map(sysconfig.get_config_var, "
                                   "['INCLUDEPY', 'LIBDIR', 'LDVERSION'])").split()
    return build(source_file, f"-I{include}", f"-L{folder}", f"-Wl,-rpath,{folder}",
                 f"-lpython{version}")


def test_a_value_of_a_deleted_key_is_no_thread_state(python):
    done = record(embedding(python, "stale_python.c"), flags=SOURCES["preload"])
    assert "exited with status 0" in done.err and "python-frames" not in done.err


@each_source
def test_an_embedded_interpreter(python, source):
    program = embedding(python, "embeds_python.c")
    record(program, flags=SOURCES[source])
    assert frames_of(stacks("--own"), 1000003) == ["reserve", "plugin", "<module>", "run_plugin",
                                                   "main"]


class TestWithOneVersion:
    def test_an_interpreter_that_is_unloaded(self, python):
        library = ask(python, "sysconfig.get_config_var('INSTSONAME')")
        done = record(build("unloads_python.c"), library, flags=SOURCES["preload"])
        assert "exited with status 0" in done.err
        found = stacks("--frames", "python")
        assert frames_of(found, 1000003) == ["first", "<module>"]
        assert frames_of(found, 1000033) == ["second", "<module>"]

    @pytest.mark.guest
    @pytest.mark.verifier
    def test_bpf_walks_python(self, python):
        record(python, "-S", "-c", "def f(): return bytearray(1000002)\nf()", flags=SOURCES["bpf"])
        assert frames_of(stacks("--frames", "python"), 1000003) == ["f", "<module>"]

    def test_frames_that_bpf_was_too_late_for_are_a_loss(self, python):
        target = Target("sh", "-c", f"echo ready; read line; {python} -S -c 'bytearray(1000002)'; "
                        "echo done; read line")
        with Window([target.pid], ["save run.pb.gz", "export json json"],
                    ["--follow-children", "--ring-size", "256M", *SOURCES["bpf"]]) as tool:
            tool.pause()
            target.work()
            tool.popen.send_signal(signal.SIGCONT)
        native = [stack for kind in ("heap", "mmap")
                  for stack in stacks("--kind", kind, metric="alloc-count")
                  if EVALUATOR in stack.frames]
        assert load("json")["losses"]["python-frames"] == sum(stack.bytes for stack in native) > 0

    def test_an_interpreter_that_is_held_loses_no_frames(self, python):
        whole_run(["export json json"], python, CALLS, flags=SOURCES["bpf"])
        assert "python-frames" not in load("json")["losses"]

    @each_source
    def test_objects_are_counted_and_arenas_are_not(self, python, source):
        code = "def f(): return [(i, i + 1) for i in range(1000, 21000)]\nkept = f()"
        record(python, "-S", "-c", code, flags=["--python-objects", *SOURCES[source]])
        counts = stacks("--focus", "^f$", metric="alloc-count")
        assert sum(stack.bytes for stack in counts) == pytest.approx(60000, rel=0.01)
        assert not [stack for stack in stacks("--kind", "mmap") if "f" in stack.frames]

    @each_source
    def test_sampled_blocks_behind_a_wrapper(self, python, source):
        code = "def f(): return bytearray(50000000)\nimport time; time.sleep(1); f()"
        record("sh", "-c", f"{python} -c '{code}'; true",
               flags=["--sample-bytes", "512K", *SOURCES[source]])
        assert frames_of(stacks("--frames", "python"), 50000001) == ["f", "<module>"]

    def test_views_choose_frames_and_pprof_keeps_them(self, python):
        record(python, CALLS)
        native = frames_of(stacks("--frames", "native"), 1000037)
        assert native.count(EVALUATOR) == 2 and not {"weigh", "main", "<module>"} & set(native)
        own = stacks("--own")
        assert frames_of(own, 1000117) == ["in_thread"]
        assert ["fetch", "handle", "main", "<module>"] in [stack.frames for stack in own]
        table = memscope("table", "run.pb.gz", "caller", "--frames", "python", "--lines").out
        assert "Loader.load " + Path(line_of("first")).name in table
        Path("merged.pb.gz").write_bytes(go("tool", "pprof", "-proto", "run.pb.gz"))
        merged = stacks("--frames", "python", "--lines", profile="merged.pb.gz")
        assert frames_of(merged, 1000003)[0] == f"Loader.load {line_of('first')}"

    def test_memleaks_mode_has_only_native_frames(self, python):
        code = "import ctypes, time\ndef f(): ctypes.CDLL(None).malloc(9000011)\nf(); time.sleep(9)"
        Path("leak.py").write_text(code)
        report = memscope("-c", f"{python} leak.py", "-z", "9000011", "5", "1").out
        assert EVALUATOR in report and "[python]" not in report

    def test_python_objects_is_refused_for_a_running_process(self):
        refusal = memscope("record", "--python-objects", "-p", "1", status=2).err
        assert "--python-objects is for a launched command" in refusal
