"""The installed copy, moved away from where it was installed."""
import os
import subprocess
from pathlib import Path

import pytest

from support import ROOT, Process, build, folded, under


def install(prefix):
    subprocess.run(["cmake", "--install", ROOT / "build", "--prefix", Path(prefix).resolve()],
                   check=True, stdout=subprocess.DEVNULL)


def test_the_layout_is_that_of_bcc_and_spares_its_memleak():
    tools = Path("prefix/share/bcc/tools")
    tools.mkdir(parents=True)
    (tools / "memleak").write_text("theirs")
    install("prefix")

    assert (tools / "memleak").read_text() == "theirs"
    assert Path("prefix/bin/memscope").samefile(tools / "memscope")
    for path in ("bcc/man/man8/memscope.8.gz", "man/man8/memscope.8.gz",
                 "bash-completion/completions/memscope", "bcc/tools/doc/memscope_example.txt"):
        assert Path("prefix/share", path).stat().st_size


def test_the_installed_completion_works_and_spares_memleak():
    install("prefix")
    lines = """source prefix/share/bash-completion/completions/memscope
        complete -p
        PATH=$PWD/prefix/bin:$PATH COMP_WORDS=(memscope rep) COMP_CWORD=1
        _memscope && echo "${COMPREPLY[@]}" """

    assert Process("bash", "-c", lines).finish().out.splitlines() == [
        "complete -o default -F _memscope memscope", "report"]


@pytest.mark.bpf
def test_sampling_works_from_a_moved_prefix():
    install("first")
    os.rename("first", "second")
    done = Process("second/bin/memscope", "--sample-bytes", "1K", "-e", "start", "-e", "run",
                   "-e", "wait", "-e", "export folded out", "--",
                   "sh", "-c", 'echo "$LD_PRELOAD"; exec "$0" leak', build("steady.c")).finish()

    assert "/second/share/bcc/tools/lib/" in done.out
    assert under(folded("out"), "leak", "main")[0] > 0
