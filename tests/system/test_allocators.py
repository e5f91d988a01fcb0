"""Each allocator is found without being named, and counted exactly."""
import os
import subprocess
from pathlib import Path

import pytest

import heaps
from heaps import live_bytes
from session import load
from support import LIBRARIES, TARGETS, TOOL, Process, Target, build, folded, until, whole_run

pytestmark = [pytest.mark.bpf, pytest.mark.source("bpf", "auto")]


@pytest.mark.parametrize("allocator", [
    "glibc", "jemalloc", "tcmalloc", "mimalloc"])
def test_every_entry_point_counts_once_and_bad_alloc_is_caught(allocator):
    heaps.run(heaps.linked_with(allocator), f"on_{allocator}")
    heaps.assert_totals(allocator)


@pytest.mark.parametrize("allocator, flags", [
    ("glibc", ["-static"]), ("jemalloc", ["-static-libstdc++", "-l:libjemalloc_pic.a"])])
@pytest.mark.source("bpf")
def test_an_allocator_inside_the_program(allocator, flags):
    heaps.run(heaps.program(*flags), "on_glibc")
    heaps.assert_totals(allocator, own_functions=False)


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_musl(flags):
    heaps.run(build("sampled.c", *flags, compiler="musl-gcc"), "few")
    assert live_bytes("few", "main") == 101 * 1051


@pytest.mark.source("bpf")
def test_pools_that_throw_catch_and_end_in_memset():
    done = heaps.run(heaps.program(), "pools", "--allocator", "pool_get(_, count, size)",
                     "--allocator", "pool_try(_, size)", "--allocator", "pool_put(_, ptr)")
    assert "missed" not in done.err
    assert sum(stack.bytes for stack in folded("live")
               if stack.frames[0] == "pools") == 1031 + 1033 + 5003


@pytest.mark.source("bpf")
def test_an_allocator_loaded_after_we_attach():
    target = Target(heaps.program(), "loaded_late")
    tool = Process(TOOL, "-i", "-p", target.pid, stdin=subprocess.PIPE, bufsize=0)

    def status_lists(allocator):
        answers = tool.out.count("Losses")
        tool.popen.stdin.write(b"status\n")
        tool.wait_for(lambda: tool.out.count("Losses") > answers, "the status")
        return allocator in tool.out

    tool.popen.stdin.write(b"start\n")
    assert status_lists("glibc") and not status_lists("mimalloc")
    target.release()
    until(lambda: status_lists("mimalloc"), "the new allocator")
    target.popen.stdin.close()
    tool.popen.communicate(b"wait\nexport folded live\n")
    assert ";main;loaded_late 1039\n" in Path("live").read_text()


@pytest.mark.source("bpf")
def test_a_stripped_static_program_is_explained():
    subprocess.run(["strip", heaps.program("-static"), "-o", "stripped"], check=True)
    tool = Process(TOOL, "-p", Target("./stripped").pid, "-e", "start")
    until(lambda: tool.status is not None, "the tool's end")
    assert "no allocator" in tool.err.lower() and "--allocator" in tool.err


def drop_section_headers(elf):
    elf[0x28:0x30] = bytes(8)  # e_shoff
    elf[0x3c:0x40] = bytes(4)  # e_shnum and e_shstrndx


HIDDEN_JEMALLOC = ["-l:libjemalloc_pic.a", "-lm", "-Wl,--exclude-libs,ALL"]


@pytest.mark.source("bpf", "preload", "auto")
def test_a_stripped_allocator_is_a_loss_and_a_mention_is_not():
    done = whole_run(["export json json", "assert peak < 1M"],
                     build("one_block.c", *HIDDEN_JEMALLOC, "-s"), status=3)
    assert "jemalloc in one_block is not traced" in done.err
    assert load("json")["losses"] == {"unprobed": 1}
    whole_run(["assert peak == 1009"], build("one_block.c", "-DMENTIONS", "-s"))


@pytest.mark.parametrize("make, message", [("mimalloc", "corrupted thread-free list"),
                                           ("snmalloc", "Failed to initialise snmalloc."),
                                           ("Scudo", "Scudo ERROR: ")])
@pytest.mark.parametrize("has_sections", [True, False])
@pytest.mark.source("auto")
def test_a_stripped_allocator_is_found_in_a_large_program(make, message, has_sections):
    program = bytearray(Path(build("linked_in.c", f'-DMESSAGE="{message}"', "-s")).read_bytes())
    if not has_sections:
        drop_section_headers(program)
    Path("large").write_bytes(program)
    Path("large").chmod(0o755)
    assert f"{make} in large is not traced" in whole_run(["assert peak < 1M"], "./large",
                                                         status=3).err


@pytest.mark.source("auto")
def test_rpmalloc_is_known_by_its_prefix():
    whole_run(["assert live == 1009"], build("linked_in.c", "-DRPMALLOC"))


@pytest.mark.parametrize("destroys", [0, 1])
@pytest.mark.source("auto")
def test_a_linked_in_mi_heap_destroy_is_a_loss_if_it_is_used(destroys):
    whole_run(["export json json"], build("linked_in.c", f"-DDESTROYS={destroys}"))
    assert load("json")["losses"] == ({"unprobed": 1} if destroys else {})


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("marks, losses", [("FRAME", {}), ("", {"unprobed": 1})])
@pytest.mark.source("bpf")
def test_a_pool_that_is_partly_inlined_is_a_loss(compiler, marks, losses):
    whole_run(["export json json"], build("linked_in.c", f"-DPOOL={marks}", compiler=compiler),
              flags=["--allocator", "pool_get(size)"])
    assert load("json")["losses"] == losses


@pytest.mark.source("bpf")
def test_a_pools_inlined_namesakes_are_no_loss():
    whole_run(["export json json"], build("namesakes.cc"),
              flags=["--allocator", "_ZN12_GLOBAL__N_15Arena8allocateEm(_, size)"])
    assert load("json")["losses"] == {}


@pytest.mark.source("auto")
def test_a_stripped_allocator_is_traced_by_its_debug_file():
    program = build("one_block.c", *HIDDEN_JEMALLOC)
    subprocess.run(["objcopy", "--only-keep-debug", program, "names.debug"], check=True)
    subprocess.run(["objcopy", "-S", "--add-gnu-debuglink=names.debug", program, "stripped"],
                   check=True)
    whole_run(["assert peak == 1009"], "./stripped")


def run_newer(scenario, *libraries):
    program = build("newer_heaps.cc", "-Wl,--no-as-needed", *libraries)
    done = heaps.run(program, scenario)
    assert "warning" not in done.err
    return live_bytes(scenario, "main")


def test_mimallocs_strings_count_with_their_length():
    assert run_newer("strings", "-lmimalloc") == 700001 + 1009 + 13 + len("/usr") + 1


@pytest.mark.source("bpf", "preload")
def test_mi_heap_destroy_is_a_loss():
    done = whole_run(["export json json"], build("destroys_heap.c", "-lmimalloc"))
    assert "mi_heap_destroy in destroys_heap" in done.err
    assert load("json")["losses"] == {"unprobed": 1}


def test_mi_expand_resizes_only_if_it_succeeds():
    assert run_newer("expanded", "-lmimalloc") == 1021


def test_xallocx_counts_what_it_did():
    run_newer("in_place", "-ljemalloc")
    assert (live_bytes("grown"), live_bytes("not_shrunk")) == (900001, 4093)


@pytest.mark.parametrize("proxy", [[], ["-l:libtbbmalloc_proxy.so.2"]])
def test_tbb(proxy):
    assert run_newer("scalable", *proxy, "-l:libtbbmalloc.so.2") == 4 * 1009


def test_size_returning_hot_cold_and_token_functions():
    assert run_newer("hinted", build("hinted_heap.c", "-shared", "-fPIC", "-w")) == 4 * 1009


def test_an_allocator_with_no_section_headers(tmp_path):
    library = bytearray((LIBRARIES / "libjemalloc.so.2").read_bytes())
    drop_section_headers(library)
    Path("libjemalloc.so.2").write_bytes(library)
    done = whole_run(heaps.EXPORTS, heaps.linked_with("jemalloc"), "on_jemalloc",
                     env={**os.environ, "LD_LIBRARY_PATH": str(tmp_path)})
    assert "warning" not in done.err
    heaps.assert_totals("jemalloc")


STATIC = "-Ctarget-feature=+crt-static"


FAT_LTO = ["-Clto=fat", "-Ccodegen-units=1", "-Copt-level=3"]


def run_rust(*flags):
    subprocess.run(["rustc", "-Awarnings", *flags, TARGETS / "global_allocator.rs", "-o", "rusty"],
                   check=True)
    return heaps.run("./rusty", "keep").err


def test_rusts_own_global_allocator_is_counted():
    assert "warning" not in run_rust("--cfg", "own")
    assert live_bytes("keep") == 2003 + 1009


@pytest.mark.parametrize("flags", [["-O"], ["--cfg", "wrapper"], ["--cfg", "wrapper", "-O"],
                                   ["--cfg", "wrapper", "-O", "-Clto"], ["-O", "-Clto", STATIC]])
def test_rust_on_malloc_is_counted_there(flags):
    assert "warning" not in run_rust(*flags)
    assert live_bytes("keep") == 2003 + 1009


@pytest.mark.parametrize("flags", [["-O"], ["-Copt-level=z", "-Clto", "-Cpanic=abort"], FAT_LTO,
                                   [*FAT_LTO, "-Cpanic=abort"]])
@pytest.mark.source("auto")
def test_stripped_rust_on_malloc_is_no_loss(flags):
    assert "global allocator" not in run_rust("-Cstrip=symbols", *flags)


@pytest.mark.parametrize("flags", [["-O"], ["-O", "-Clto"], ["-O", "-Clto", STATIC],
                                   ["-O", "-Clto", "-Clink-arg=-Wl,-u,calloc"],
                                   ["-Cstrip=symbols"],
                                   ["-Cstrip=symbols", "-Clink-arg=-Wl,-u,calloc"]])
def test_rusts_own_global_allocator_is_never_missed_in_silence(flags):
    warnings = run_rust("--cfg", "own", *flags)
    assert "could not be probed" in warnings or live_bytes("keep") == 2003 + 1009
