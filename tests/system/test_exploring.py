"""--from, --skip and --own on real programs, and the names of stripped code, Fortran and D."""
import json
import re
import subprocess
from pathlib import Path

import pytest

from support import TARGETS, build, folded, memscope, whole_run

pytestmark = pytest.mark.bpf


def record(*argv):
    whole_run(["save saved"], *argv)


def stacks(*options):
    memscope("export", "saved", "folded", "out", *options)
    return {";".join(stack.frames[::-1]): stack.bytes for stack in folded("out")}


def callers(*options):
    rows = json.loads(memscope("table", "saved", "caller", "--format", "json", *options).out)
    return {row["callsite"]: row["net"] for row in rows if row["net"]}


def compile_with(compiler, source, *flags):
    subprocess.run([compiler, *flags, TARGETS / source, "-o", "program"], check=True)
    return "./program"


@pytest.mark.parametrize("flags", [[], ["-O0", "-g0", "-static"]], ids=" ".join)
def test_own_code_in_cxx(flags):
    record(build("library.cc", *flags))
    own = stacks("--own")
    assert sum(own.values()) == sum(stacks().values())
    assert own.pop("[system]") > 70000  # libstdc++ sets this aside before main
    assert own == {"main;core::index_books": 48 + 64 + 1009, "main;copy_title": 13,
                   "main;shelve;xmalloc": 5004}


@pytest.mark.parametrize("flags", [["-g", "-O"], ["-Csymbol-mangling-version=v0"]], ids=" ".join)
def test_own_code_in_rust(flags):
    record(compile_with("rustc", "orchard.rs", *flags))
    own = stacks("--own")
    own.pop("[system]", 0)
    assert own == {"orchard::main;orchard::plant": 1009,
                   "orchard::main;<orchard::Tree as core::clone::Clone>::clone": 1009}


def test_a_distributions_program_owns_its_library():
    record("/usr/bin/sqlite3", ":memory:", "select length(randomblob(100003))")
    names = {name for stack in stacks("--own", "--metric", "alloc") for name in stack.split(";")}
    assert {"sqlite3_step", "sqlite3_prepare_v2"} <= names
    assert not [name for name in names if re.match(r"_|libc\.|ld-|getpwuid|fopen", name)]


def test_a_wrapper_is_skipped_in_tables():
    record(build("library.cc"))
    rows = callers("--from", "^shelve$", "--skip", "^xmalloc$", "--lines")
    assert {re.sub(r"\+0x\w+", "", site): net for site, net in rows.items()} == {
        "shelve() library.cc:36": 2003, "shelve() library.cc:37": 3001}
    memscope("assert", "saved", "live==5004", "--from", "^shelve$", "--skip", "xmalloc", "--own")


def test_a_nameless_function_is_one_frame():
    program = build("library.cc")
    listing = subprocess.check_output(["nm", "-C", program], text=True)
    name = {function: f"library+0x{int(address, 16):x}"
            for address, function in re.findall(r"(?m)^(\w+) T (\w+)", listing)}
    subprocess.run(["strip", program, "-o", "library"], check=True)
    record("./library")
    assert stacks("--own")[";".join(name[each] for each in ("main", "shelve", "xmalloc"))] == 5004

    under_shelve = ["--from", f"^{re.escape(name['shelve'])}$"]
    assert sorted(stacks(*under_shelve, "--lines").values()) == [2003, 3001]
    rows = callers(*under_shelve, "--skip", f"^{re.escape(name['xmalloc'])}$")
    assert sorted(rows.values()) == [2003, 3001] and name["shelve"] not in rows
    assert "cannot be matched" not in memscope("diff", "saved", "saved").out


@pytest.mark.parametrize("flags, expected", [
    (["-g"], {"solver;grid::setup;setup::inner": 4036, "solver;grid.fine::refine": 8012,
              "solver;outside": 12004}),
    ([], {"MAIN__;grid::setup;inner": 4036, "MAIN__;grid::refine": 8012,
          "MAIN__;outside_": 12004})], ids=["debug info", "symbols"])
def test_fortran_names(flags, expected):
    record(compile_with("gfortran", "grid.f90", *flags))
    assert stacks("--own", "--focus", "setup|refine|outside") == expected
    Path("known").write_text("leak:__grid_MOD_setup\n")
    assert 4036 not in stacks("--own", "--suppress", "known").values()


@pytest.mark.parametrize("flags", [["-g"], []], ids=["debug info", "symbols"])
def test_d_names(flags):
    record(compile_with("gdc", "shop.d", *flags))
    assert stacks("--own", "--focus", "^shop") == {
        "D main;shop.Cart.fill": 1009, "D main;shop.stock!(long).stock": 16024}
    assert [site.split("+")[0] for site in callers("--focus", "fill")] == ["shop.Cart.fill(int)"]
