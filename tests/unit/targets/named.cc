// clang-format off
#include <stdlib.h>
#include <unistd.h>

void *volatile kept;

namespace shop {
struct Cart {
    __attribute__((always_inline)) void grow(int count) { kept = malloc(count); }
    void add(int count);
    void add(const char *name);
};

namespace {
__attribute__((always_inline)) inline void restock(Cart *cart, int count)
{
    cart->grow(count);
    kept = cart;
}
} // namespace

__attribute__((noinline)) void Cart::add(int count)
{
    restock(this, count);
}

__attribute__((noinline)) void Cart::add(const char *name)
{
    kept = (void *)name;
}
} // namespace shop

extern "C" {
static __attribute__((noinline, noreturn)) void leave()
{
    kept = malloc(1);
    _exit(0);
}

// Its call is its last instruction, so it returns to whatever follows it.
static __attribute__((noinline)) void ends_in_a_call()
{
    kept = 0;
    leave();
}

int main(int argc, char **)
{
    shop::Cart cart;

    if (write(1, "M begin\n", 8) < 0)
        return 1;
    cart.add(argc);
    cart.add("pear");
    ends_in_a_call();
}
}
// The tests know the numbers of these lines.
