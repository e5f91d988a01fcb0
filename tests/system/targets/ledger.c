/* A little of everything that a saved profile holds. tests/data/format-1.pb.gz is a run of it. */
#include <sys/mman.h>

#include "scenario.h"

struct account {
    long number;
    char is_open;
    double balance;
};

FRAME static void open_accounts(void)
{
    for (int i = 0; i < 101; i++) {
        struct account *account = malloc(sizeof(*account));

        account->number = i;
        USE(account);
    }
}

FRAME static void read_statements(void)
{
    for (volatile int i = 0; i < 10; i++)
        USE(malloc(i < 7 ? 1000 : 5000));
}

FRAME static void borrow(size_t size)
{
    void *block = malloc(size);

    USE(block);
    free(block);
}

FRAME static void audit(void)
{
    for (int i = 0; i < 53; i++)
        borrow(64);
    borrow(100003);
}

FRAME static void map_journal(void)
{
    USE(mmap(NULL, 65536, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

FRAME static void day(void)
{
    open_accounts();
    checkpoint("opened\n");
    read_statements();
    audit();
    map_journal();
}

SCENARIOS(SCENARIO(day))
