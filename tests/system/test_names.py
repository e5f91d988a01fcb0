"""Frames that the machine's stack lacks, or that its addresses do not tell apart."""
import subprocess
from pathlib import Path

import pytest

from support import build, folded, last_report, memscope, whole_run

pytestmark = pytest.mark.bpf


def chains(path="out"):
    """The frames below main, innermost first, by their bytes."""
    return {stack.bytes: stack.frames[:stack.frames.index("main")] for stack in folded(path)
            if "main" in stack.frames}


def tail_calls(*flags, compiler=None):
    library = build("tail_calls.c", "-DLIBRARY", "-shared", "-fPIC")
    return build("tail_calls.c", library, *flags, compiler=compiler)


@pytest.mark.parametrize("compiler, flags", [("gcc", []), ("clang", ["-fno-plt", "-g0"])])
@pytest.mark.source("bpf", "preload")
def test_a_function_that_ends_in_a_tail_call_has_its_frame(compiler, flags):
    whole_run(["save saved"], tail_calls(*flags, compiler=compiler))
    memscope("export", "saved", "folded", "out")
    assert chains() == {
        1009: [], 1013: ["thin"], 1019: ["thin", "thinner"], 1021: ["framed"],
        1031: ["framed", "to_framed"], 1039: ["hooked"], 1049: ["from_library"],
        1051: ["rarely"], 10007: ["pool_get", "from_pool"],
        # Nothing tells which way these two went.
        1033: ["either"], 17: ["strdup", "sometimes"]}


@pytest.mark.source("bpf", "preload")
def test_a_tail_call_to_mmap_has_its_frame():
    whole_run(["export folded out --kind mmap"], tail_calls())
    assert chains()[7 << 16] == ["mapper"]


def test_a_nameless_cold_piece_is_no_tail_call():
    whole_run(["export folded out"], tail_calls("-s", "-rdynamic"))
    assert len(chains()[1051]) == 1 and chains()[1019] == ["thin", "thinner"]


def test_a_tail_call_has_a_line_only_if_its_jump_is_known():
    whole_run(["export folded out --lines"], tail_calls())
    innermost = {stack.bytes: stack.frames[0] for stack in folded("out")}
    assert innermost[1013].endswith("tail_calls.c:18") and innermost[1033] == "either"


@pytest.mark.source("bpf")
def test_a_custom_allocator_gets_no_frame():
    whole_run(["export folded out"], tail_calls(), flags=["--allocator", "pool_get(size)"])
    assert chains()[10007] == ["from_pool"]


@pytest.mark.parametrize("frames", ["fun:malloc\nfun:thin\nfun:thinner\nfun:main",
                                    "fun:malloc\nfun:framed\nfun:main"])
def test_a_suppression_may_have_the_tail_calls_or_lack_them(frames):
    Path("rules").write_text(f"{{\nname\nMemcheck:Leak\n{frames}\n}}\n")
    whole_run(["export folded out --suppress rules"], tail_calls())
    assert 1013 in chains() and (1019 if "thin" in frames else 1031) not in chains()


def test_memleaks_mode_has_only_the_machines_frames():
    stacks = last_report(memscope("-c", tail_calls(), "-o", "0", "-T", "20", "60", "1").out)
    assert [stack.frames[0] for stack in stacks if stack.bytes == 1019] == ["main"]


@pytest.mark.parametrize("compiler, flags", [("clang", ["-fuse-ld=lld"]),
                                             ("gcc", ["-fuse-ld=lld", "-gdwarf-4"])])
def test_a_folded_function_is_told_by_its_caller_or_shows_the_doubt(compiler, flags):
    program = build("alike.c", "-ffunction-sections", "-Wl,--icf=all", *flags, compiler=compiler)
    whole_run(["export folded out"], program)
    assert {size: frames for size, frames in chains().items() if frames[-1] != "glob"} == {
        1009: ["make_apples"], 1013: ["make_pears"], 1019: ["make_pears [or make_apples]"],
        1021: ["make_plums"]}
    subprocess.run(["strip", "--strip-debug", program, "-o", "no_dwarf"], check=True)
    whole_run(["export folded out"], "./no_dwarf")
    assert chains()[1009 + 1013 + 1019] == ["make_pears [or make_apples]"]


@pytest.mark.parametrize("debug, hooked", [("-g", "make_pears [or make_apples]"), ("-g0", None)])
def test_an_exported_functions_second_name_is_an_alias_unless_dwarf_defines_it(debug, hooked):
    whole_run(["export folded out"],
              build("alike.c", "-DSTRONG_ALIAS", "-rdynamic", "-ffunction-sections", debug,
                    "-Wl,--icf=all", "-fuse-ld=lld", compiler="clang"))
    assert chains()[1021] == ["make_plums"]
    assert not hooked or chains()[1019] == [hooked]
