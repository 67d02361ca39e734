/* Somebody else's library. */
#include <unistd.h>

int sleep_briefly(void);

int sleep_briefly(void)
{
    return usleep(1000);
}
