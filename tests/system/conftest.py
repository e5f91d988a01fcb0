import os

import pytest

import support


def pytest_configure(config):
    config.addinivalue_line("markers", "bpf: loads BPF, so it needs root")
    config.addinivalue_line("markers", "guest: also runs on the older kernels, in QEMU")


def pytest_runtest_setup(item):
    if item.get_closest_marker("bpf") and os.geteuid() != 0:
        support.cannot_run("BPF tests need root")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, and its processes end with it."""
    monkeypatch.chdir(tmp_path)
    yield
    support.end_spawned()
