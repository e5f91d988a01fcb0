/*
 * Does one action for each letter: those of its argument, or with none, those that it reads from
 * the pipe "requests", answering each on the pipe "replies".
 */
#include <fcntl.h>

#include "scenario.h"

static void *cache[101];

FRAME static void fill_cache(void)
{
    for (int i = 0; i < 101; i++)
        cache[i] = malloc(499);
}

FRAME static void empty_cache(void)
{
    for (int i = 0; i < 101; i++) {
        free(cache[i]);
        cache[i] = NULL;
    }
}

FRAME static void leak(void)
{
    USE(malloc(1009));
}

FRAME static void spike(size_t size)
{
    free(malloc(size));
}

/* Leaks one block, and keeps another until the next request. */
FRAME static void request(void)
{
    static void *last;

    free(last);
    last = malloc(2003);
    leak();
}

FRAME static void act(char letter)
{
    if (letter == 'f')
        fill_cache();
    else if (letter == 'e')
        empty_cache();
    else if (letter == 'l')
        leak();
    else if (letter == 'r')
        request();
    else if (letter == 's' || letter == 'S')
        spike(letter == 's' ? 3000017 : 100000007);
}

FRAME int main(int argc, char **argv)
{
    char letter;

    if (argc > 1) {
        for (const char *next = argv[1]; *next; next++)
            act(*next);
        return 0;
    }
    int requests = open("requests", O_RDWR), replies = open("replies", O_RDWR);

    while (read(requests, &letter, 1) == 1 && letter != 'q') {
        act(letter);
        if (write(replies, "\n", 1) != 1)
            return 1;
    }
    return 7;
}
