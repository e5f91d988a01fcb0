"""Saved profiles for tests: a run of targets/ledger.c, and pprof files made to order."""
import gzip
from pathlib import Path

from support import ROOT, Target, script

# A run of the ledger, saved by the first release. It must stay readable, so never write it again.
FORMAT_1 = ROOT / "tests/data/format-1.pb.gz"
# The same for format 2, from the ledger's launch to its exit.
FORMAT_2 = ROOT / "tests/data/format-2.pb.gz"
# The same run on arm64, with pages of 16 KiB.
FROM_ARM64 = ROOT / "tests/data/arm64.pb.gz"

LEDGER_TOTALS = {"live": 24424, "live-count": 111, "peak": 124427, "peak-count": 112,
                 "alloc": 127819, "alloc-count": 165, "temporary": 54, "at-exit": 0,
                 "at-exit-count": 0}

HOSTILE_NAMES = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(2)>", "<!--",
                 "]]><b>x&amp;y</b>", "\"'\\", "__proto__", "caf\u00e9"]


def record_ledger(program, commands):
    """Runs `commands` on a window over the ledger's day, which has the mark "opened"."""
    target = Target(program, "day")

    def go_on_until(line):
        return (f"shell printf x >/proc/{target.pid}/fd/0; "
                f"until grep -q {line} /proc/{target.pid}/fd/1; do sleep 0.01; done")

    return script(["start day", go_on_until("opened"), "mark opened", go_on_until("done"), "stop",
                   "use day", *commands], flags=["-p", target.pid])


def number(value):
    value %= 1 << 64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)


def field(key, value):
    if isinstance(value, int):
        return number(key << 3) + number(value)
    return number(key << 3 | 2) + number(len(value)) + value


def write_pprof(path, stacks, types=("inuse_objects/count", "inuse_space/bytes"), period=1):
    """`stacks` gives the names, outermost first, and a value for each of `types`."""
    strings, ids = {"": 0}, {}

    def text(string):
        return strings.setdefault(string, len(strings))

    def location(name):
        if name not in ids:
            ids[name] = number(key := len(ids) + 1)
            parts.append(field(5, field(1, key) + field(2, text(name))))
            parts.append(field(4, field(1, key) + field(4, field(1, key))))
        return ids[name]

    parts = [field(1, field(1, text(name)) + field(2, text(unit)))
             for name, unit in (each.split("/") for each in types)]
    for names, *values in stacks:
        calls = b"".join(map(location, reversed(names)))
        parts.append(field(2, field(1, calls) + field(2, b"".join(map(number, values)))))
    parts.append(field(12, period))
    parts += [field(6, string.encode(errors="surrogateescape")) for string in strings]
    Path(path).write_bytes(gzip.compress(b"".join(parts), 1))
