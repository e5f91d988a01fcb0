"""What the tests of allocators and of sampling share: the totals of targets/heaps.cc."""
from support import PAGE, build, folded, under, whole_run

LIBRARIES = {"glibc": "", "jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4",
             "mimalloc": "libmimalloc.so"}
EXPORTS = ["export folded live", "export folded mapped --kind mmap"]


def program(*flags):
    return build("heaps.cc", "-fno-builtin", "-fno-allocation-dce", "-w", *flags)


def linked_with(allocator):
    library = LIBRARIES[allocator]
    return program(*(["-Wl,--no-as-needed", f"-l:{library}"] if library else []))


def live_bytes(*names, path="live"):
    return under(folded(path), *names)[0]


def run(target, scenario, *flags):
    done = whole_run(EXPORTS, target, scenario, flags=flags)
    assert "done" in done.out, done.err
    return done


def assert_totals(allocator, own_functions=True):
    """Of the scenario on_ALLOCATOR."""
    # Some releases of the C++ runtime round an aligned size up before the allocator sees it.
    aligned = [1009, 1024] if allocator == "glibc" else [1009]
    assert live_bytes("plain", "standard", "main") == 7007
    assert live_bytes("operators", "standard", "main") in [4 * 1009 + 4 * size for size in aligned]
    assert live_bytes("many", "standard", "main") == 3001 * 1013 + 5000011
    assert live_bytes("mapping", "standard", "main") == 50000017
    assert live_bytes("standard", path="mapped") == -(-12288 // PAGE) * PAGE
    if allocator != "mimalloc":
        # What the runtime's unwinder allocates for the throw lies deeper.
        assert [stack.bytes for stack in folded("live") if stack.frames[0] == "refused"] == [1019]
    if allocator != "glibc" and own_functions:
        assert live_bytes(f"own_{allocator}", "main") == 3 * 1021
    assert {stack.frames[0] for stack in folded("live") if "standard" in stack.frames} == {
        "plain", "operators", "many", "mapping"}
