#include <pthread.h>

#include <twill/debug.h>

#include "base/log.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static twill_log_hook current_hook;
static void *current_arg;

static void call_hook(const char *text)
{
    const int saved = errno;
    pthread_mutex_lock(&lock);
    if (current_hook)
        current_hook(text, current_arg);
    else
        log_to_stderr(text);
    pthread_mutex_unlock(&lock);
    errno = saved;
}

static void unlock_after_fork(void)
{
    pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    (void)pthread_atfork(NULL, NULL, unlock_after_fork);
}

void twill_set_log_hook(twill_log_hook hook, void *arg)
{
    pthread_mutex_lock(&lock);
    current_hook = hook;
    current_arg = arg;
    log_set_sink(hook ? call_hook : NULL);
    pthread_mutex_unlock(&lock);
}
