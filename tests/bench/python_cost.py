"""What memscope adds to a Python program, beside memray."""
import os
import subprocess
import time
from pathlib import Path

import figures
from support import ROOT, TOOL

PYTHON = ROOT / "build/pythons/3.12/bin/python3"
RECORD = [TOOL, "record", "--output", "out.pb.gz"]
MEMRAY = [PYTHON, "-m", "memray", "run", "-qfo", "out.bin", "--native"]
LAUNCHERS = {
    "alone": [PYTHON],
    "memray": MEMRAY,
    "memscope": [*RECORD, "--", PYTHON],
    "memray, objects": [*MEMRAY, "--trace-python-allocators"],
    "memscope, objects": [*RECORD, "--python-objects", "--", PYTHON],
}


def seconds(argv: list[object]) -> float:
    begun = time.monotonic()
    subprocess.run(argv, check=True, capture_output=True,
                   env={**os.environ, "OPENBLAS_NUM_THREADS": "1"})
    return time.monotonic() - begun


def python() -> None:
    """Python: seconds from the command to a saved profile"""
    rows = []
    for program in "documents", "arrays":
        path = Path(__file__).resolve().parent / f"targets/{program}.py"
        taken = figures.rounds(3, LAUNCHERS, lambda name: seconds([*LAUNCHERS[name], path]))
        rows.append([program, *(figures.median(taken, name) for name in LAUNCHERS),
                     *(figures.ratio(taken, "memscope" + kind, "memray" + kind, "alone")
                       for kind in ("", ", objects"))])
    figures.table(["program", *LAUNCHERS, "added, of memray's", "the same, objects"], rows)
