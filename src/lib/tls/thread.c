#include "lib/tls/thread.h"

#include <pthread.h>
#include <signal.h>

#include <twill/io.h>

int tls_thread_start(void *(*run)(void *), void *arg)
{
    /* No public call says whether this is a simulation, but twill_poll is refused in one. */
    if (twill_poll(NULL, 0, TWILL_NOWAIT) == -ENOTSUP)
        return -ENOTSUP;
    const int saved = errno;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_t thread;
    const bool started = pthread_create(&thread, NULL, run, arg) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    errno = saved;
    return started ? 0 : -EAGAIN;
}
