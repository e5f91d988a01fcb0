// Allocates on a stack that Boost.Context made.
#include <boost/context/fiber.hpp>

#include "scenario.h"

using boost::context::fiber;

extern "C" FRAME void in_fibre()
{
    USE(malloc(7013));
}

int main()
{
    fiber fibre{[](fiber &&back) {
        in_fibre();
        return std::move(back);
    }};

    fibre = std::move(fibre).resume();
}
