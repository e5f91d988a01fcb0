"""Stacks are whole in code that is built as distributions build it."""
import os
import shutil
import signal
import subprocess

import pytest

from session import Window, load
from support import LIBRARIES, TARGETS, Target, build, folded, go, under, whole_run, x86_only

pytestmark = [pytest.mark.bpf, pytest.mark.source("bpf", "auto")]


@pytest.mark.parametrize("flags", [pytest.param([], marks=pytest.mark.guest),
                                   ["-fno-omit-frame-pointer", "-no-pie"]])
def test_awkward_frames(flags):
    plugins = {name.upper(): build("frames.c", "-shared", "-fPIC", f"-DPLUGIN={name}",
                                   f"-DBYTES={size}", "-DCALLS=1")
               for name, size in (("alpha", 601), ("beta", 907))}
    target = Target(build("frames.c", *flags), "all", **plugins)
    with Window([target.pid], ["export folded out", "export json json"]):
        target.work()
    os.unlink(f"/tmp/perf-{target.pid}.map")
    stacks = folded("out")
    for size, *chain in [(2003, "leaf", "compare"),
                         (2017, "leaf", "variable_frame", "aligned_frame", "large_frame"),
                         (2027, "leaf", "handler", "on_other_stack"),
                         (2039, "leaf", "jitted", "run_jit"),
                         (3 * 601, "alpha", "plugin_init", "use_plugin"),
                         (3 * 907, "beta", "plugin_init", "use_plugin")]:
        assert under(stacks, *chain, "all", "main")[0] == size, chain
    assert under(stacks, "leaf", "fibre")[0] == 2029
    assert under(stacks, "leaf", "coroutine")[0] == 2053
    assert load("json")["losses"] == {}


@pytest.mark.parametrize("ring, losses", [("64M", set()), ("32K", {"stack-events"})])
@pytest.mark.source("bpf")
def test_a_burst_in_a_library_that_is_not_known_yet(ring, losses):
    """The tool is paused, so every stack has to be copied."""
    plugin = build("frames.c", "-shared", "-fPIC", "-DPLUGIN=alpha", "-DBYTES=601", "-DCALLS=503")
    target = Target(build("frames.c"), "load_from_afar", ALPHA=plugin)
    with Window([target.pid], ["export folded out", "export json json"],
                ["--ring-size", ring]) as tool:
        tool.pause()
        target.work()
        tool.popen.send_signal(signal.SIGCONT)
    assert set(load("json")["losses"]) == losses
    chain = ["[lost]"] if losses else ["alpha", "load_from_afar", "main"]
    assert 503 * 601 <= under(folded("out"), *chain)[0] < 503 * 601 + (10000 if losses else 1)


def test_a_stack_goes_on_from_c_into_go():
    go("build", "-o", "calls_c", TARGETS / "calls_c.go")
    whole_run(["export folded out", "export json json"], "./calls_c")
    assert under(folded("out"), "keep", "main.callC", "main.main", "runtime.main")[0] == 101 * 1009
    assert load("json")["losses"] == {}


def test_a_thousand_frames():
    whole_run(["export folded out"], build("counting.c"), "deeper", flags=["--max-depth", "4096"])
    assert under(folded("out"), *["descend"] * 901, "deeper", "main")[0] == 2011


def test_files_that_were_replaced_on_disk():
    program = os.path.abspath(shutil.copy(build("counting.c"), "service"))
    library = shutil.copy(LIBRARIES / "libc.so.6", ".")
    target = Target(program, "deep", LD_LIBRARY_PATH=os.getcwd())
    for path in (program, library):
        os.unlink(path)
        shutil.copy("/bin/true", path)
    with Window([target.pid], ["export folded out"]):
        target.work()
    assert under(folded("out"), "descend", "deep", "main", "__libc_start_main")[0] == 2011


def run(*argv):
    subprocess.run(list(map(str, argv)), check=True, stdout=subprocess.DEVNULL)


def whole_stacks(*argv):
    """The live stacks of a run, which must all be whole."""
    whole_run(["export folded out", "export json json"], *argv)
    assert [stack for stack in folded("out") if "[truncated]" in stack.frames] == []
    assert load("json")["losses"] == {}
    return folded("out")


@pytest.mark.parametrize("link", [[], ["-static"], ["-static-pie"]])
def test_programs_threads_and_fibres_have_roots(link):
    stacks = whole_stacks(build("roots.c", *link), "everywhere")
    assert under(stacks, "leaf", "middle", "chain", "main", "_start")[0] == 3001
    assert under(stacks, "leaf", "middle", "in_thread")[0] == 3011
    assert under(stacks, "leaf", "middle", "fibre")[0] == 3023


@pytest.mark.parametrize("link", [[], ["-static"]])
def test_musl_has_roots(link):
    stacks = whole_stacks(build("roots.c", *link, compiler="musl-gcc"), "everywhere")
    assert under(stacks, "leaf", "middle", "chain", "main")[0] == 3001
    assert under(stacks, "leaf", "middle", "in_thread")[0] == 3011


def test_a_constructor_runs_under_the_loaders_entry():
    plugin = build("frames.c", "-shared", "-fPIC", "-DPLUGIN=alpha", "-DBYTES=601", "-DCALLS=1")
    stacks = whole_stacks(build("roots.c", "-Wl,--no-as-needed", plugin))
    assert under(stacks, "alpha", "plugin_init")[0] == 601


def test_a_boost_fibre_has_a_root():
    assert under(whole_stacks(build("fibre.cc", "-lboost_context")), "in_fibre")[0] == 7013


def test_a_ruby_fibre_has_a_root():
    stacks = whole_stacks("ruby", "--disable-gems", "-e",
                          "Fiber.new { $kept = 'x' * 1000003 }.resume; exit!(0)")
    assert under(stacks, "rb_str_times")[0] == 1000004


def test_a_frame_pointer_proves_no_root():
    whole_run(["export folded out"], build("roots.c"), "false_roots")
    assert under(folded("out"), "leaf", "without_rules", "[truncated]")[0] == 3037 + 3041


@pytest.mark.parametrize("compression", ["none", "zlib", "zlib-gnu"])
@pytest.mark.parametrize("separate", [False, True])
def test_rules_that_only_debug_frame_has(compression, separate):
    program = build("roots.c", "-fno-asynchronous-unwind-tables")
    compress = f"--compress-debug-sections={compression}"
    if separate:
        run("objcopy", "--only-keep-debug", compress, program, "program.debug")
        run("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", program, "program")
    else:
        run("objcopy", compress, program, "program")
    assert under(whole_stacks("./program", "chain"), "leaf", "middle", "chain", "main")[0] == 3001


@x86_only
@pytest.mark.parametrize("flags", [[], ["--use-old-text"], ["--funcs=middle"]])
def test_a_program_that_bolt_has_rewritten(flags):
    run("llvm-bolt-19", build("roots.c", "-Wl,--emit-relocs"), "-o", "program", *flags)
    stacks = whole_stacks("./program", "everywhere")
    assert under(stacks, "leaf", "middle", "chain", "main", "_start")[0] == 3001


@x86_only
def test_bolts_entries_are_found_without_section_headers():
    run("llvm-bolt-19", build("roots.c", "-Wl,--emit-relocs"), "-o", "program", "--funcs=middle")
    with open("program", "r+b") as file:
        for offset, size in ((0x28, 8), (0x3c, 4)):  # e_shoff; e_shnum and e_shstrndx
            file.seek(offset)
            file.write(bytes(size))
    assert 3001 in [stack.bytes for stack in whole_stacks("./program", "chain")]


@pytest.mark.parametrize("level", ["-O-", "-O2"])
def test_free_pascal(level):
    run("fpc", "-g", level, "-FE.", TARGETS / "chain.pas")
    stacks = whole_stacks("./chain")
    chain = ["P$CHAIN_$$_LEAF$LONGINT", "P$CHAIN_$$_MIDDLE$LONGINT$LONGINT", "main"]
    assert under(stacks, *chain)[0] == 1008 + 2008  # cmem keeps a block's size in 8 more bytes


def test_free_pascal_without_debug_information():
    run("fpc", "-O2", "-FE.", TARGETS / "chain.pas")
    assert {1008, 2008} <= {stack.bytes for stack in whole_stacks("./chain")}
