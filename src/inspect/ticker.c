#include "inspect/ticker.h"

#include "os/clock.h"
#include "os/thread.h"

static void *tick_until_stopped(void *arg)
{
    struct ticker *const ticker = arg;
    (void)pthread_setname_np(pthread_self(), ticker->role);
    while (!parker_park(&ticker->stop, clock_now() + ticker->period))
        ticker->tick(ticker);
    return NULL;
}

int ticker_start(struct ticker *ticker)
{
    return thread_start(&ticker->thread, tick_until_stopped, ticker);
}

void ticker_stop(struct ticker *ticker)
{
    (void)parker_unpark(&ticker->stop);
    thread_join(ticker->thread);
}
