"""The embedded BPF C is compiled only at run time, so its static checks are made here."""
import subprocess
from pathlib import Path

import pytest

from support import ROOT, memscope

# What libbcc's prelude gives.
PRELUDE = """#include <linux/bpf.h>
#include <bpf/bpf_helper_defs.h>
u64 bpf_pseudo_fd(u64, u64);
"""


@pytest.mark.parametrize("options", [
    "-p 1 -t --follow-children --sample-bytes 64K --allocator get(size)",
    "", "--percpu", "-k -p 1"])
def test_it_has_no_warnings(options):
    Path("prelude.h").write_text(PRELUDE)
    Path("source.c").write_text(memscope("--ebpf", *options.split()).out)
    assert "int tp_sched_process_exit(" in Path("source.c").read_text()
    subprocess.run(["clang", "-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-Wno-unused-function",
                    "-Wno-visibility", "-include", ROOT / "libsrc/ebpf/prog/kconfig.h",
                    "-include", "prelude.h", "source.c"], check=True)
