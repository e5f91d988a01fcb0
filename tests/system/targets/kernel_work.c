/* Makes the kernel allocate known amounts. */
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "scenario.h"

FRAME void open_counters(void)
{
    int fds[307];

    for (int i = 0; i < 307; i++)
        fds[i] = eventfd(0, 0);
    for (int i = 0; i < 101; i++)
        close(fds[i]);
}

FRAME void touch_pages(void)
{
    volatile char *pages =
        mmap(NULL, 211 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise((void *)pages, 211 * 4096, MADV_NOHUGEPAGE);
    for (int i = 0; i < 211; i++)
        pages[i * 4096] = 1;
}

FRAME void all(void)
{
    open_counters();
    touch_pages();
}

SCENARIOS(SCENARIO(all))
