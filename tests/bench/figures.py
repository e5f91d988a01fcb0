"""Takes measurements in rounds, and prints them."""
import math
import random
import statistics
from typing import Callable, Iterable

Round = dict[str, float]


def rounds(count: int, names: Iterable[str], measure: Callable[[str], float]) -> list[Round]:
    """Each round measures every name, in an order of its own, so that drift favours none."""
    names, order = list(names), random.Random(1)
    return [{name: measure(name) for name in order.sample(names, len(names))}
            for _ in range(count)]


def median(taken: list[Round], name: str) -> float:
    return statistics.median(one[name] for one in taken)


def ratio(taken: list[Round], name: str, peer: str, base: str = "") -> float:
    """The median of the rounds' ratios; with a base, of what each adds to it."""
    return statistics.median((one[name] - one.get(base, 0)) / (one[peer] - one.get(base, 0))
                             for one in taken)


def text(cell: object) -> str:
    """Fractions get three significant digits."""
    if isinstance(cell, float) and cell:
        return f"{cell:,.{max(0, 2 - math.floor(math.log10(abs(cell))))}f}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)


def table(header: list[str], rows: Iterable[list[object]]) -> None:
    for row in header, ["---"] + ["---:"] * (len(header) - 1), *rows:
        print("| " + " | ".join(map(text, row)) + " |")
    print(flush=True)
