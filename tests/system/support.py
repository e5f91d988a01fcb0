"""Builds targets, runs the tool as a user would, and parses what it prints."""
import collections
import contextlib
import hashlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TARGETS = ROOT / "tests/system/targets"
TOOL = os.environ.get("MEMSCOPE", str(ROOT / "build/tools/memscope"))
LIBRARY = str(Path(TOOL).resolve().with_name("libmemscope_sampler.so"))
BUILT_TARGETS = Path(os.environ.get("BUILT_TARGETS", ROOT / "build/targets"))
PAGE = int(os.environ.get("GUEST_PAGE", os.sysconf("SC_PAGE_SIZE")))
CPU = os.uname().machine
LIBRARIES = Path(f"/usr/lib/{CPU}-linux-gnu")
x86_only = pytest.mark.skipif(CPU != "x86_64", reason="Debian has the tool for x86-64 only")
# Multiplies every time limit, for an emulated machine.
PATIENCE = float(os.environ.get("PATIENCE", "1"))

# The options that choose each source of events.
SOURCES = {source: ["--source", source] for source in ("bpf", "preload")}

Stack = collections.namedtuple("Stack", "bytes count frames")  # frames: innermost first

_started = []
source = None  # of the test that is running; see conftest.py


def cannot_run(reason):
    """Skips the test, which in CI is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def build(source, *flags, compiler=None):
    """Compiles a file of targets/ as a distribution would: optimised, with no frame pointers."""
    path = TARGETS / source
    compiler = compiler or ("g++" if path.suffix == ".cc" else "gcc")
    argv = [compiler, "-O2", "-g", "-fomit-frame-pointer", "-pthread", "-D_GNU_SOURCE",
            *(["-fno-builtin"] if path.suffix == ".c" else []), str(path), *flags]
    key = hashlib.sha1(repr(argv).encode() + path.read_bytes()
                       + (TARGETS / "scenario.h").read_bytes())
    output = BUILT_TARGETS / key.hexdigest()[:12] / path.stem
    if not output.exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        # Another test may be building or running the same program.
        draft = output.with_name(f"{path.stem}.{os.getpid()}")
        subprocess.run([*argv, "-o", draft], check=True)
        with contextlib.suppress(FileExistsError):
            os.link(draft, output)
        draft.unlink()
    return str(output)


def go(*arguments):
    environment = {**os.environ, "GOCACHE": str(ROOT / "build/go-cache"), "GOPROXY": "off"}
    return subprocess.run(["go", *map(str, arguments)], check=True, stdout=subprocess.PIPE,
                          env=environment).stdout


def until(holds, what, seconds=60):
    deadline = time.monotonic() + seconds * PATIENCE
    while not holds():
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01 * PATIENCE)


def states(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return {(task / "stat").read_text().rsplit(") ", 1)[1][0] for task in tasks}


def spawn(argv, **options):
    """Starts a process in a session of its own, which ends with the test."""
    options.setdefault("stdin", subprocess.DEVNULL)
    _started.append(subprocess.Popen(list(map(str, argv)), start_new_session=True, **options))
    return _started[-1]


def end_spawned():
    while _started:
        process = _started.pop()
        try:
            os.killpg(process.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
        process.wait()


def with_source(argv):
    """Gives the tool --source, wherever in the command it is, unless it only reads a file."""
    at = argv.index(TOOL) + 1 if TOOL in argv[:-1] else 0
    at += at > 0 and argv[at] == "record"
    if not source or not at or "--source" in argv or not argv[at].startswith("-"):
        return argv
    return [*argv[:at], "--source", source, *argv[at:]]


class Process:
    """A process whose output can be read while it runs."""

    def __init__(self, *argv, **options):
        argv = with_source(list(map(str, argv)))
        self._paths = [Path(f"process{len(_started)}.{end}").resolve() for end in ("out", "err")]
        with open(self._paths[0], "wb") as out, open(self._paths[1], "wb") as err:
            self.popen = spawn(argv, stdout=out, stderr=err, **options)
        self.pid = self.popen.pid

    out = property(lambda self: self._paths[0].read_text(errors="replace"))
    err = property(lambda self: self._paths[1].read_text(errors="replace"))
    status = property(lambda self: self.popen.poll())

    def wait_for(self, holds, what):
        until(lambda: self.status is not None or holds(), what)
        assert holds(), f"ended with {self.status} before {what}: {self.err}"

    def pause(self):
        """Until a thread takes the signal, the others run on."""
        self.popen.send_signal(signal.SIGSTOP)
        until(lambda: states(self.pid) == {"T"}, "the stop")

    def finish(self, status=0):
        until(lambda: self.status is not None, "the end of the process", 120)
        assert self.status == status, self.err
        return self


class Target(Process):
    """A program built on scenario.h, waiting before its scenario."""

    def __init__(self, *argv, **env):
        if source in ("auto", "preload"):
            env = {"LD_PRELOAD": LIBRARY, **env}
        super().__init__(*argv, stdin=subprocess.PIPE, env={**os.environ, **env})
        self.wait_for(lambda: "ready" in self.out, "ready")

    def release(self):
        self.popen.stdin.write(b"\n")
        self.popen.stdin.flush()

    def work(self):
        self.release()
        self.wait_for(lambda: "done" in self.out, "done")


def memscope(*arguments, status=0, **options):
    return Process(TOOL, *arguments, **options).finish(status)


def script(commands, *argv, flags=(), **options):
    """Runs commands with -e, on a launched `argv` if there is one."""
    words = [word for command in commands for word in ("-e", command)]
    return memscope(*flags, *words, *(["--", *argv] if argv else []), **options)


def whole_run(commands, *argv, **options):
    return script(["start", "run", "wait", "stop", *commands], *argv, **options)


def folded(path):
    """A folded file as Stacks, with its value in the field `bytes`."""
    rows = (line.rsplit(" ", 1) for line in Path(path).read_text().splitlines())
    return [Stack(int(value), 0, frames.split(";")[::-1]) for frames, value in rows]


def last_report(text):
    """The stacks of the last report in memleak's format."""
    _, *reports = re.split(r"(?m)^\[\d\d:\d\d:\d\d\] Top \d+ stacks with outstanding.*:$", text)
    stacks = []
    for line in reports[-1].splitlines():
        if match := re.fullmatch(r"\t(\d+) bytes in (\d+) allocations from stack", line):
            stacks.append(Stack(int(match[1]), int(match[2]), []))
        elif line.startswith("\t\t"):
            stacks[-1].frames.append(re.split(r"\+0x| \[", line.split("\t")[-1])[0])
    return stacks


def under(stacks, *names):
    """Bytes and count of the stacks that hold all of `names` in that order, innermost first."""
    def holds(frames):
        rest = iter(frames)
        return all(name in rest for name in names)

    found = [stack for stack in stacks if holds(stack.frames)]
    return sum(stack.bytes for stack in found), sum(stack.count for stack in found)
