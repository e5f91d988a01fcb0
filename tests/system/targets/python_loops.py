"""The same native stacks again and again, from different Python lines. Sizes tell which."""


def make(size):
    return bytes(size)


def left(size):
    return make(size)


def right(size):
    return make(size)


def main():
    for _ in range(1009):
        left(30000)  # one
        right(31000)  # two
        left(32000)  # three
    for i in range(101):
        # Each is likely to get the address of the last, which is dead.
        scope = {"make": make}
        exec(f"def made{i:03}(): return make({40000 + i})", scope)
        function = scope.pop(f"made{i:03}")
        for _ in range(211):
            function()
        del function


main()
