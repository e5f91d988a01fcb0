"""Makes objects of many kinds. With "tracemalloc", prints the bytes that each line then holds."""
import ctypes
import json
import sys


class Point:
    def __init__(self, x):
        self.x = x


def build():
    tuples = [(i, i + 1, i + 2) for i in range(1000, 21000)]  # tuples
    texts = [str(i) * 9 for i in range(20000)]
    points = [Point(i) for i in range(20000)]
    table = {text: bytes(1000) for text in texts[:5000]}
    parsed = json.loads(json.dumps([[1.5] * 100] * 500))
    return tuples, texts, points, table, parsed


def build_arrays():
    import numpy
    grid = numpy.ones((1000, 1000))  # arrays
    doubled = grid * 2
    rows = [numpy.zeros(1000) + i for i in range(500)]
    return grid, doubled, rows


def main():
    if "numpy" in sys.argv:
        build_arrays()
    if "tracemalloc" in sys.argv:
        import tracemalloc
        tracemalloc.start(1)
    kept = build_arrays() if "numpy" in sys.argv else build()
    if "tracemalloc" in sys.argv:
        for row in tracemalloc.take_snapshot().statistics("lineno"):
            print(f"{row.traceback[0].filename}:{row.traceback[0].lineno} {row.size}")
    # Never freed, so that it is there at the exit.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept))


main()
