"""Starts a program under each of the profilers."""
import contextlib
import functools
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Callable, Iterator

import support
from support import ROOT, TOOL, Process

PROGRAMS = ROOT / "build/tests/bench"
MEMLEAK = "/usr/sbin/memleak-bpfcc"
REPORT = re.compile(r"(?m)^\[[\d:]+\] Top \d+ stacks")
IS_ARM = os.uname().machine == "aarch64"
SLEEPS = ("72", "115") if IS_ARM else ("23", "230", "270")  # select, clock_nanosleep and pselect6
KERNEL_FOLDER, KERNEL_SUFFIX = ("arm64", "-arm64") if IS_ARM else ("x86", "-amd64")
NEVER = "9999"  # as an interval


class Program:
    """A program that answers each request with a line that starts with "= "."""

    def __init__(self, argv: list[str], launcher: tuple[str, ...] = ()) -> None:
        # A copy of its own keeps each profiler's probes apart from the others'. Preloaded, it
        # also gives redis an allocator that every profiler can trace.
        self.libc = shutil.copy(system_libc(), tempfile.mkdtemp(dir=os.getcwd()))
        self.popen = support.spawn([*launcher, *argv], stdin=subprocess.PIPE, text=True,
                                   stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                                   env={**os.environ, "LD_PRELOAD": self.libc})
        self.pid = self.popen.pid
        support.until(lambda: self.libc in Path(f"/proc/{self.pid}/maps").read_text(), "libc")

    def ask(self, request: str) -> float:
        print(request, file=self.popen.stdin, flush=True)
        other = []
        for line in self.popen.stdout:
            if line.startswith("= "):
                return float(line[2:])
            other.append(line)
        raise RuntimeError(f"{self.popen.args} ended: {''.join(other)}")


@functools.cache
def system_libc() -> str:
    return re.search(r"/\S+/libc\.so\.6", Path("/proc/self/maps").read_text())[0]


def load(frame_pointers: bool = False) -> list[str]:
    flags = ["-fno-omit-frame-pointer"] if frame_pointers else []
    return [support.build(Path(__file__).resolve().parent / "targets/load.c", *flags)]


@contextlib.contextmanager
def scene() -> Iterator[None]:
    """A folder to work in. The processes started there end with it."""
    before = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            yield
        finally:
            support.end_spawned()
            os.chdir(before)


def with_tracefs(*argv: str) -> list[str]:
    mount = 'mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec "$@"'
    return ["unshare", "--mount", "sh", "-c", mount, "sh", *argv]


@functools.cache
def memleak_command() -> list[str]:
    """memleak needs tracefs and kernel headers, but those of Debian's kernel do for any other."""
    variables = []
    if not Path(f"/lib/modules/{os.uname().release}/build").exists():
        headers = ROOT / "build/kernel-headers"
        if not headers.exists():
            common = max(Path("/usr/src").glob("linux-headers-*-common"))
            for tree in common, Path(str(common).replace("-common", KERNEL_SUFFIX)):
                for part in f"arch/{KERNEL_FOLDER}/include", "include":
                    shutil.copytree(tree / part, headers / part, dirs_exist_ok=True,
                                    ignore_dangling_symlinks=True)
        variables = [f"BCC_KERNEL_SOURCE={headers}"]
    return with_tracefs("env", *variables, "/usr/bin/python3", "-u", MEMLEAK)


def start_memleak(*arguments: object) -> Process:
    """Returns once the probes are live, which memleak shows only by going to sleep."""
    tool = Process(*memleak_command(), *arguments)
    call = Path(f"/proc/{tool.pid}/syscall")
    tool.wait_for(lambda: "Attaching" in tool.out and call.read_text().split()[0] in SLEEPS,
                  "memleak's probes")
    return tool


def start_memscope(*arguments: object) -> Process:
    """The same for memscope in memleak's mode."""
    tool = Process(TOOL, *arguments)
    tool.wait_for(lambda: "Attaching" in tool.out, "memscope's probes")
    return tool


def start_attached(*argv: object) -> Process:
    tool = Process(*argv)
    tool.wait_for(lambda: "attached" in tool.out, "the probes")
    return tool


def empty_probes(argv: list[str]) -> Program:
    program = Program(argv)
    start_attached(PROGRAMS / "empty_probes", program.pid, program.libc)
    return program


def memleak(argv: list[str]) -> Program:
    program = Program(argv)
    start_memleak("-p", program.pid, "-O", program.libc, NEVER)
    return program


def heaptrack(argv: list[str]) -> Program:
    return Program(argv, ("heaptrack", "-o", tempfile.mkdtemp(dir=os.getcwd()) + "/out"))


def exact(argv: list[str]) -> Program:
    program = Program(argv)
    start_attached(TOOL, "--source", "bpf", "-p", program.pid, "-e", "start",
                   "-e", "shell echo attached", "-e", "wait")
    return program


def sampled(argv: list[str]) -> Program:
    return Program(argv, (TOOL, "--sample-bytes", "512K", "-e", "start", "-e", "run",
                          "-e", "wait", "--"))


PROFILERS: dict[str, Callable[[list[str]], Program]] = {
    "untraced": Program,
    "empty probes": empty_probes,
    "memleak": memleak,
    "heaptrack": heaptrack,
    "exact": exact,
    "sampled": sampled,
}
