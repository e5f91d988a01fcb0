"""Holds libsrc to the table of folders in docs/architecture.md, and to the rules below it."""
import collections
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MOST_FILES = 36

# What only one folder may know, and how to tell that a file knows it.
SECRETS = {
    "ebpf": r'#include (<bpf/|<bcc/|"ebpf/(?!ebpf\.h))',
    "arch": r'#include ("arch/\w+/|<capstone/|<asm/|<\w*intrin\.h)|__x86_64__|__aarch64__|'
            r'\b(EM|R)_(X86_64|AARCH64)|user_regs_struct',
}


def allowed_includes():
    """Each folder with those that its row names, and all that they may include in turn."""
    allowed = {}
    for folder, names in re.findall(r"(?m)^\| `(\w+)` \|.*\|(.*)\|$",
                                    (ROOT / "docs/architecture.md").read_text()):
        # A row can name only rows above it, so there is no cycle.
        allowed[folder] = {folder}.union(*(allowed[name] for name in re.findall(r"`(\w+)`", names)))
    return allowed


def faults():
    allowed = allowed_includes()
    files = sorted(path.relative_to(ROOT) for top in ("libsrc", "tools")
                   for path in (ROOT / top).rglob("*.[ch]"))
    homes = collections.defaultdict(set)
    for path in files:
        folder = path.parts[1] if path.parts[0] == "libsrc" else "tools"
        text = (ROOT / path).read_text()
        homes[path.name.split(".")[0]].add(folder)
        for other in set(re.findall(r'#include "(\w+)/', text)) - allowed.get(folder, set()):
            yield f"{path}: {folder} may not include {other}"
        for owner, pattern in SECRETS.items():
            if folder != owner and (found := re.search(pattern, text)):
                yield f"{path}: only {owner} may have {found[0]}"
    for name, folders in homes.items():
        if len(folders) > 1:
            yield f"the name {name} is used in both {' and '.join(sorted(folders))}"
    for folder, count in collections.Counter(path.parent for path in files).items():
        if count > MOST_FILES:
            yield f"{folder} has {count} files; give some of them a folder of their own"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
