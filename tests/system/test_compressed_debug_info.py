"""Debug sections are read however they are compressed, or else the cause is named."""
import subprocess

import pytest

from support import build, memscope

pytestmark = pytest.mark.bpf


@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_lines_are_there_or_the_compression_is_blamed(method):
    subprocess.run(["objcopy", f"--compress-debug-sections={method}", build("actions.c"), "job"],
                   check=True)
    memscope("record", "-o", "saved", "--", "./job", "l")
    report = memscope("report", "saved", "--lines").out
    if method == "zlib" or "actions.c:" in report:
        assert "actions.c:" in report and "zstd" not in report
        return
    for text in (report, memscope("table", "saved", "type").out,
                 memscope("layout", "saved", "Cell", status=1).err):
        text = " ".join(text.split())
        assert "debug info of job was not read" in text and "zstd" in text
        assert "with -g" not in text
