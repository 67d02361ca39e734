#include "os/entropy.h"

#include <sys/random.h>

#include "base/log.h"
#include "os/system.h"

uint64_t entropy_draw(void)
{
    uint64_t bits;
    if (SYSTEM(getrandom(&bits, sizeof bits, 0)) != sizeof bits)
        fatal("twill_random: the kernel gives no random numbers");
    return bits;
}
