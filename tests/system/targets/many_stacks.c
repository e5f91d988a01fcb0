/* `many_stacks PADDING` holds a block from each of 20,000 stacks, under that many more frames. */

#include "scenario.h"

static void branch(int path, int levels, size_t size);

static FRAME void left(int path, int levels, size_t size)
{
    branch(path, levels, size);
}

static FRAME void right(int path, int levels, size_t size)
{
    branch(path, levels, size);
}

static FRAME void branch(int path, int levels, size_t size)
{
    if (levels)
        (path & 1 ? left : right)(path >> 1, levels - 1, size);
    else
        USE(malloc(size));
}

static FRAME void pad(int frames)
{
    if (frames)
        pad(frames - 1);
    for (int path = 0; !frames && path < 20000; path++) {
        branch(path, 15, 100 + path / 100);
        if (path % 200 == 0)
            usleep(2000);
    }
}

int main(int argc, char **argv)
{
    pad(argc > 1 ? atoi(argv[1]) : 0);
    if (write(1, "done\n", 5) == 5)
        pause();
    return 0;
}
