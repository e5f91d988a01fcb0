// Leaks whose stacks differ under valgrind: in constructors, setenv and reallocarray.
#include <cstdlib>

void *volatile last;

struct Global {
    __attribute__((noipa)) Global()
    {
        last = new int;
    }
} global;

int main()
{
    last = reallocarray(nullptr, 7, 11);
    last = getenv("LEAKED") || setenv("LEAKED", "yes", 1) ? nullptr : last;
}
