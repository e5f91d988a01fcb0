"""Stacks are whole in code that has neither CFI nor frame pointers."""
import pytest

from session import load
from support import build, folded, under, whole_run

pytestmark = [pytest.mark.bpf, pytest.mark.source("bpf", "auto")]

NO_CFI = ["-g0", "-fno-asynchronous-unwind-tables"]


@pytest.mark.parametrize("compiler, flags", [
    ("musl-gcc", []), ("musl-gcc", ["-static"]), ("musl-gcc", ["-static", *NO_CFI]),
    ("gcc", NO_CFI), ("clang", NO_CFI)])
def test_functions_lead_on_to_their_callers(compiler, flags):
    whole_run(["export folded out", "export json json"],
              build("no_cfi.c", *flags, compiler=compiler), "through_libc")
    stacks = folded("out")
    assert under(stacks, "copy", "compare", "through_libc", "main")[0] == 1013
    assert under(stacks, "copy", "handler", "through_libc", "main")[0] == 1019
    assert under(stacks, "copy", "through_libc", "main")[0] == 1009 + 1013 + 1019
    assert under(stacks, "in_thread")[0] == 1021
    assert under(stacks, "[truncated]")[0] == 0
    assert load("json")["losses"] == {}


def test_a_return_address_that_was_moved():
    whole_run(["export folded out"], build("no_cfi.c", "-fno-omit-frame-pointer"),
              "moved_return_address")
    assert under(folded("out"), "copy", "moved_return_address", "main")[0] == 1031
