/* It names nothing of libtwill-libc, which has to be linked all the same. */
#include <twill.h>

int sleep_briefly(void);

static int sleep_interrupted(void *unused)
{
    twill_interrupt_self();
    return !unused && sleep_briefly() < 0 && errno == EINTR ? 0 : -EIO;
}

int main(void)
{
    return twill_run(sleep_interrupted, NULL, NULL) != 0;
}
