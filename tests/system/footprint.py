"""What a process holds, as the kernel sees it."""
import ctypes
import os
import re
import struct
from pathlib import Path

# The commands of bpf(2) that open an object by its id.
OPEN_BY_ID = {"prog_id": 13, "map_id": 14, "link_id": 30}


def descriptors(pid):
    """The numeric fields of each open descriptor."""
    found = []
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            fields = re.findall(r"(?m)^(\w+):\s+(\d+)$", path.read_text())
        except FileNotFoundError:
            continue
        found.append({name: int(value) for name, value in fields})
    return found


def resident_bytes(pid, field="VmRSS"):
    return int(re.search(field + r":\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


def private_bytes(pid):
    """Anonymous and shared memory. The kernel drops files' pages when it likes."""
    return resident_bytes(pid, "RssAnon") + resident_bytes(pid, "RssShmem")


def table_bytes(pid):
    return sum({fields["map_id"]: fields["memlock"] for fields in descriptors(pid)
                if "map_id" in fields and "memlock" in fields}.values())


def bpf_objects(pid):
    return {(kind, fields[kind]) for fields in descriptors(pid) for kind in OPEN_BY_ID
            if kind in fields}


def bpf_object_exists(kind, number):
    fd = ctypes.CDLL(None).syscall(321, OPEN_BY_ID[kind], struct.pack("3I", number, 0, 0), 12)
    if fd >= 0:
        os.close(fd)
    return fd >= 0


def libc_code(pid):
    start, end, offset, path = re.search(r"(?m)^(\w+)-(\w+) r-xp (\w+) .* (/\S+/libc\.so\.6)$",
                                         Path(f"/proc/{pid}/maps").read_text()).groups()
    return int(start, 16), int(end, 16), int(offset, 16), path


def libc_is_patched(pid, skipped=0, size=None):
    """Whether libc's code in memory differs from its file, as it does under a probe."""
    start, end, offset, path = libc_code(pid)
    size = size or end - start
    with open(f"/proc/{pid}/mem", "rb") as memory, open(path, "rb") as file:
        return (os.pread(memory.fileno(), size, start + skipped)
                != os.pread(file.fileno(), size, offset + skipped))


def malloc_is_patched(pid):
    own = ctypes.cast(ctypes.CDLL("libc.so.6").malloc, ctypes.c_void_p).value
    return libc_is_patched(pid, own - libc_code(os.getpid())[0], 16)
