module shop;

import core.stdc.stdlib : malloc;

__gshared void*[3] kept;

struct Cart
{
    pragma(inline, false) void fill(int bytes) { kept[0] = malloc(bytes); }
}

pragma(inline, false) void stock(T)(int count) { kept[1] = malloc(count * T.sizeof); }

void main()
{
    Cart cart;

    cart.fill(1009);
    stock!long(2003);
}
