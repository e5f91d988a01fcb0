"""`./dev test pythons`: each version of CPython, from conda-forge, and the peers."""
import subprocess
from pathlib import Path

import pytest

import test_python
from support import ROOT, SOURCES, build
from test_python import (EVALUATOR, OBJECTS, assert_agree, ask, by_line, each_source,
                         record, stacks, traced_by_tracemalloc)

PYTHONS = ROOT / "build/pythons"
VERSIONS = ["3.10", "3.11", "3.12", "3.13", "3.14"]
WITH_PEERS = PYTHONS / "3.12/bin/python3"

pytestmark = pytest.mark.bpf
globals().update({name: test for name, test in vars(test_python).items()
                  if name.startswith("test_")})


@pytest.fixture(params=VERSIONS)
def python(request):
    return str(PYTHONS / request.param / "bin/python3")


def test_the_layout_is_that_of_the_headers(python):
    include = ask(python, "sysconfig.get_config_var('INCLUDEPY')")
    subprocess.run([build("python_layout.c", f"-I{include}", f"-I{ROOT}/libsrc",
                          f"{ROOT}/libsrc/python/layouts.c")], check=True)


@each_source
@pytest.mark.parametrize("folder, what", [("3.9", "a Python before 3.10"),
                                          ("3.14t", "free-threaded Python 3.14")])
def test_other_builds_get_native_frames_and_one_warning(folder, what, source):
    done = record(PYTHONS / folder / "bin/python3", "-S", "-c", "x = bytearray(1000002); print(7)",
                  flags=["--python-objects", *SOURCES[source]])
    assert done.out == "7\n" and done.err.count("warning") == 1 and what in done.err
    assert EVALUATOR in {frame for stack in stacks() for frame in stack.frames}
    assert [stack.frames for stack in stacks("--frames", "python")] == [["[native]"]]


def traced_by_memray(*arguments):
    subprocess.run([WITH_PEERS, "-m", "memray", "run", "-qfo", "memray.bin",
                    "--trace-python-allocators", OBJECTS, "memray", *arguments], check=True)
    reader = ("import memray\n"
              "for r in memray.FileReader('memray.bin').get_leaked_allocation_records():\n"
              "    for _, file, line in r.stack_trace()[:1]: print(f'{file}:{line}', r.size)")
    lines = {}
    for row in subprocess.check_output([WITH_PEERS, "-c", reader], text=True).splitlines():
        line, size = row.rsplit(" ", 1)
        lines[line] = lines.get(line, 0) + int(size)
    return lines


@pytest.mark.parametrize("arguments", [[], ["numpy"]])
def test_amounts_by_line_are_those_of_memray(arguments):
    record(WITH_PEERS, OBJECTS, *arguments, flags=["--python-objects", *SOURCES["preload"]])
    ours = by_line(stacks("--lines", "--frames", "python", "--focus", "^build", "--ignore",
                          "_find_and_load", metric="live"))
    theirs = traced_by_memray(*arguments)
    assert_agree(ours, {line: size for line, size in theirs.items()
                        if line in ours or Path(line).name.startswith(OBJECTS.name)}, 3)


@each_source
def test_numpys_arrays_by_line_are_those_of_tracemalloc(source):
    record(WITH_PEERS, OBJECTS, "numpy", flags=SOURCES[source])
    view = ["--lines", "--ignore", "_find_and_load"]
    assert_agree(by_line(stacks(*view, "--frames", "python", metric="live")),
                 traced_by_tracemalloc(WITH_PEERS, "numpy"), 3)
    own = [stack for stack in stacks(*view, "--own", metric="live") if stack.bytes >= 8000000]
    assert f"build_arrays {test_python.line_of('arrays', OBJECTS)}" in [s.frames[0] for s in own]
