"""Blocks of known sizes from known lines. A comment "# NAME" marks the line that a test seeks."""
import asyncio
import ctypes
import os
import sys
import threading

libc = ctypes.CDLL(None)  # whose functions are called without the GIL
malloc = libc.malloc


class Loader:
    def load(self):
        malloc(1000003)  # first
        malloc(1000033)  # second


def weigh(item):
    return malloc(1000037)  # callback


def rows():
    yield malloc(1000039)  # generator


async def fetch():
    try:
        await asyncio.sleep(0)
        malloc(1000081)  # coroutine
        await asyncio.Event().wait()
    except asyncio.CancelledError:
        malloc(1000099)  # cancelled


async def handle():
    await fetch()


async def serve():
    task = asyncio.ensure_future(handle())
    for _ in range(3):
        await asyncio.sleep(0)
    task.cancel()
    await task


def in_thread():
    malloc(1000117)  # thread


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
def in_foreign_thread(argument):
    malloc(1000121)  # foreign


def threads():
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()
    handle = ctypes.c_ulong()
    libc.pthread_create(ctypes.byref(handle), None, in_foreign_thread, None)
    libc.pthread_join(handle, None)


def define_and_call(name, file, lines_before, size):
    scope = {"malloc": malloc, "size": size}
    exec(compile("\n" * lines_before + f"def {name}():\n    malloc(size)", file, "exec"), scope)
    scope.pop(name)()


def made_code():
    # Each dies before the next is made, which then gets its addresses.
    for i in range(10, 50):
        define_and_call(f"made{i}", "made.py", 0, 20000 + i)
        define_and_call("same", f"made{i}.py", 0, 21000 + i)
    for i, name in enumerate(["größe", "大小", "𠀀"]):
        define_and_call(name, f"/{name}/é.py", 70000, 22000 + i)
    exec(compile("x = [1, 2]\n" * 9000 + "malloc(1000133)", "long.py", "exec"), {"malloc": malloc})


def descend(levels):
    return descend(levels - 1) if levels else malloc(1000151)  # deep


def in_child():
    malloc(1000159)  # child
    os._exit(0)


def main():
    print("ready", flush=True)
    sys.stdin.readline()
    Loader().load()  # load
    sorted([1], key=weigh)  # sorted
    list(rows())
    asyncio.run(serve())
    threads()
    made_code()
    descend(900)
    os.waitpid(os.fork() or in_child(), 0)
    print("done", flush=True)
    sys.stdin.readline()


main()
