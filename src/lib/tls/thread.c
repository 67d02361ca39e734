#include "lib/tls/thread.h"

#include <pthread.h>
#include <signal.h>

#include <twill/hosts.h>

int tls_thread_start(void *(*run)(void *), void *arg)
{
    if (twill_host_self())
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
