"""Suppressions take what they take under the tool that they were written for."""
import os
import re
import subprocess
from pathlib import Path

import pytest

from actions import value
from support import TOOL, build, memscope

pytestmark = pytest.mark.bpf

ALL = (1 << 18) - (1 << 7)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("suppressions") / "saved"
    subprocess.run([TOOL, "record", "-o", path, "--", build("suppressed.cc")], check=True,
                   stdout=subprocess.DEVNULL)
    return path


def suppressed(saved, rules):
    Path("rules").write_text(rules)
    memscope("export", saved, "folded", "out", "--suppress", "rules")
    return ALL - value("out", "main")


def test_patterns_take_what_they_take_under_leak_sanitizer(saved):
    def under_sanitizer(rules):
        Path("rules").write_text(rules)
        report = subprocess.run(
            [build("suppressed.cc", "-fsanitize=leak")], stderr=subprocess.PIPE, text=True,
            env={**os.environ, "LSAN_OPTIONS": "suppressions=rules:fast_unwind_on_malloc=0"}).stderr
        return ALL - sum(map(int, re.findall(r"leak of (\d+) byte", report)))

    files = [f"leak:{pattern}\n" for pattern in (
        "nothing", "Cache::fill", "Cache::fill(int)", "^Cache::fill$", "fill(*)$", "grow(long)",
        "void make<int>()", "^make", "^zeroed$", "calloc", "realloc", "posix_memalign",
        "aligned_alloc", "operator new", "operator new[]", "operator new(", "nothrow_t",
        "libstdc++", "in_c$", "^in_c*c$", "c_in_c$ignored", "targets/*.cc", "^main$", "libc.so")]
    want = {rules: under_sanitizer(rules) for rules in files}
    assert want["leak:nothing\n"] == 0 and want["leak:operator new[]\n"] == 3 << 13
    assert {rules: suppressed(saved, rules) for rules in files} == want


def test_each_entry_that_valgrind_writes_takes_its_leak(saved):
    log = subprocess.run(
        ["valgrind", "--leak-check=full", "--gen-suppressions=all", build("suppressed.cc")],
        stderr=subprocess.PIPE, text=True, check=True).stderr
    entries = {int(size.replace(",", "")): entry for size, entry in re.findall(
        r"(?ms)([\d,]+) bytes in 1 blocks are definitely.*?^(\{.*?^\})", log)}
    assert sum(entries) == ALL
    # Versions of valgrind differ on whether posix_memalign has a frame beside memalign's.
    taken = {size: suppressed(saved, entry) for size, entry in entries.items()}
    assert taken.pop(1 << 16) in (1 << 16, 3 << 16)
    assert taken == {size: size for size in taken}


def test_valgrinds_entries_take_what_libraries_and_start_up_leave():
    program = build("library_leaks.cc")
    log = subprocess.run(
        ["valgrind", "--leak-check=full", "--show-leak-kinds=all", "--gen-suppressions=all",
         "--run-libc-freeres=no", "--run-cxx-freeres=no", program],
        stderr=subprocess.PIPE, text=True, check=True).stderr
    Path("rules").write_text("\n".join(re.findall(r"(?ms)^\{.*?^\}", log)))
    memscope("record", "-o", "saved", "--", program)
    memscope("assert", "saved", "live-count >= 5")
    memscope("assert", "saved", "live == 0", "--suppress", "rules")


@pytest.mark.parametrize("frames, want", [
    ("fun:*alloc fun:_ZN5Cache4fillE?", 1 << 7),
    ("... fun:_ZN5Cache4fill* ... fun:main", 3 << 7),
    ("fun:_ZN5Cache4fillEi", 0),
    ("fun:calloc fun:_ZN5Cache4fillEi", 0),
    ("fun:_Zna* obj:*/suppressed", 3 << 13),
    ("obj:*/vgpreload_memcheck-amd64-linux.so src:suppressed.cc:33", 1 << 11),
    ("fun:calloc ... fun:__libc_start_main@@GLIBC_2.34", 1 << 11)])
def test_wildcards_objects_and_lines(saved, frames, want):
    entry = ["{", "name", "Memcheck:Leak", *frames.split(), "}"]
    assert suppressed(saved, "\n".join(entry)) == want


def test_the_files_that_come_with_valgrind_load(saved):
    files = list(Path("/usr").glob("lib*/valgrind/*.supp"))
    assert "default.supp" in [path.name for path in files]
    assert suppressed(saved, "\n".join(path.read_text() for path in files)) == 0
