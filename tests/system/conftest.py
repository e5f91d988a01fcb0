import os
import re
import signal
from pathlib import Path

import pytest

import support


def pytest_configure(config):
    # A background job ignores these, and so would all that the tests start.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    config.addinivalue_line("markers", "bpf: loads BPF, so it needs root")
    config.addinivalue_line("markers", "guest: also runs on the older kernels, in QEMU")
    config.addinivalue_line("markers", "verifier: one of the few guests that CI has time for")
    config.addinivalue_line("markers", "source(NAME...): runs with each as --source, not with auto")


def pytest_generate_tests(metafunc):
    if mark := metafunc.definition.get_closest_marker("source"):
        metafunc.parametrize("source", mark.args, indirect=True)


@pytest.fixture(autouse=True)
def source(request, monkeypatch):
    monkeypatch.setattr(support, "source", getattr(request, "param", None))


def pytest_runtest_setup(item):
    if item.get_closest_marker("bpf") and os.geteuid() != 0:
        support.cannot_run("BPF tests need root")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, and its processes end with it."""
    monkeypatch.chdir(tmp_path)
    yield
    support.end_spawned()


@pytest.fixture
def small_cgroup():
    """A memory cgroup of 32 MiB below our own."""
    lines = Path("/proc/self/cgroup").read_text()
    if version_1 := re.search(r":memory:(.*)", lines):
        parent = "/sys/fs/cgroup/memory" + version_1[1]
        limits = {"memory.limit_in_bytes": "32M", "memory.swappiness": "0"}
    else:
        parent = "/sys/fs/cgroup" + re.search(r"0::(.*)", lines)[1]
        limits = {"memory.max": "32M", "memory.swap.max": "0"}
    cgroup = Path(parent) / f"memscope-test-{os.getpid()}"
    try:
        cgroup.mkdir()
        for name, limit in limits.items():
            (cgroup / name).write_text(limit)
    except OSError as error:
        if cgroup.exists():
            cgroup.rmdir()
        pytest.skip(f"no memory cgroup can be made here: {error}")
    yield cgroup
    cgroup.rmdir()
