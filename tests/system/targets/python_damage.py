"""Allocates while a pointer of the interpreter's leads elsewhere, and ends with threads at work."""
import ctypes
import mmap
import sys
import threading

libc = ctypes.CDLL(None)


def with_word(address, value, size):
    word = ctypes.c_uint64.from_address(address)
    saved, word.value = word.value, value
    ctypes.pythonapi.malloc(size)
    word.value = saved


def words_that_hold(code, value):
    return [at for at in range(id(code), id(code) + 176, 8)
            if ctypes.c_uint64.from_address(at).value == id(value)]


def victim():
    code = sys._getframe().f_code
    with mmap.mmap(-1, 4096) as page:
        unmapped = ctypes.addressof(ctypes.c_char.from_buffer(page))
    noise = ctypes.create_string_buffer(b"\xff" * 4096)
    for bad in 0, 1, unmapped, ctypes.addressof(noise) + 64, 2**64 - 8:
        for part in code.co_name, code.co_filename, code.co_linetable:
            for at in words_that_hold(code, part):
                with_word(at, bad, 1009)
    with_word(id(code) + 8, 1, 1000003)  # its type


def churn():
    while True:
        libc.free(ctypes.c_void_p(libc.malloc(100)))


libc.malloc.restype = ctypes.c_void_p
victim()
for _ in range(3):
    threading.Thread(target=churn, daemon=True).start()
print("survived")
