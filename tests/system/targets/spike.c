/* Holds one block, for too short a time to be in a moment of the history. */
#include "scenario.h"

FRAME void spike(void)
{
    free(malloc(100003));
}

int main(void)
{
    spike();
    return 0;
}
