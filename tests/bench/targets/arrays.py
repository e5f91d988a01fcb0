"""Many small steps of numpy, as in a simulation."""
import numpy


def step(places, speeds):
    pull = -places / (1 + numpy.linalg.norm(places, axis=1, keepdims=True))
    return places + 0.01 * speeds, speeds + 0.01 * pull


def main():
    places = speeds = numpy.random.default_rng(1).normal(size=(200, 3))
    for _ in range(40000):
        places, speeds = step(places, speeds)


main()
