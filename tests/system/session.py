"""A window around work that the test itself sets off."""
import json
import os
from pathlib import Path

from support import TOOL, Process


class Window:
    """Opens a window on running processes; leaving the block stops it and runs the commands."""

    def __init__(self, pids, commands, flags=(), start="start", end="stop"):
        os.mkfifo("finished")
        lines = [start, "shell touch started && cat finished", end, *commands]
        self.tool = Process(TOOL, *flags, *(word for pid in pids for word in ("-p", pid)),
                            *(word for line in lines for word in ("-e", line)))

    def __enter__(self):
        self.tool.wait_for(Path("started").exists, "the window")
        return self.tool

    def __exit__(self, failure, *_):
        if not failure:
            Path("finished").write_text("")
            self.tool.finish()


def load(path):
    return json.loads(Path(path).read_text())
