/*
 * `growing` holds a model, a ring and a sawtooth, beside one slow leak of several sizes.
 * `growing swell` touches another 8 MB at each byte of its input, and is killed at its end.
 */
#include <signal.h>
#include <stdio.h>

#include "scenario.h"

static void *ring[101], *batch[151];

static FRAME void load_model(void)
{
    USE(memset(malloc(8000009), 1, 8000009));
}

static FRAME void remember(long tick)
{
    free(ring[tick % 101]);
    ring[tick % 101] = malloc(20011);
}

static FRAME void gather(long tick)
{
    for (int i = 0; tick % 151 == 0 && i < 151; i++)
        free(batch[i]);
    batch[tick % 151] = malloc(20011);
}

static FRAME void drip(long tick)
{
    USE(malloc(200 + tick % 7));
}

int main(int argc, char **argv __attribute__((unused)))
{
    char byte;

    load_model();
    while (argc > 1 && dprintf(1, "swollen\n") && read(0, &byte, 1) == 1)
        load_model();
    if (argc > 1)
        raise(SIGKILL);
    for (long tick = 0;; tick++) {
        remember(tick);
        gather(tick);
        drip(tick);
        usleep(1000);
    }
}
