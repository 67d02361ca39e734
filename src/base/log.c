#include "base/log.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include <twill/debug.h>

#include "base/own_call.h"

static pthread_mutex_t hook_lock = PTHREAD_MUTEX_INITIALIZER;
static twill_log_hook current_hook;
static void *hook_arg;

static void unlock_after_fork(void)
{
    pthread_mutex_init(&hook_lock, NULL);
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    (void)pthread_atfork(NULL, NULL, unlock_after_fork);
}

void twill_set_log_hook(twill_log_hook hook, void *arg)
{
    pthread_mutex_lock(&hook_lock);
    current_hook = hook;
    hook_arg = arg;
    pthread_mutex_unlock(&hook_lock);
}

void log_to_stderr(const char *text)
{
    static const char prefix[] = "twill: ";
    /* One call, so that lines from several threads do not mix. */
    const struct iovec parts[] = {
        {(void *)(uintptr_t)prefix, sizeof prefix - 1},
        {(void *)(uintptr_t)text, strlen(text)},
        {(void *)(uintptr_t) "\n", 1},
    };
    const int saved = errno;
    own_call_begin();
    while (writev(STDERR_FILENO, parts, (int)ARRAY_LENGTH(parts)) < 0 && errno == EINTR) {
    }
    own_call_end();
    errno = saved;
}

void log_text(const char *text)
{
    const int saved = errno;
    pthread_mutex_lock(&hook_lock);
    const twill_log_hook hook = current_hook;
    own_call_begin();
    if (hook)
        hook(text, hook_arg);
    own_call_end();
    pthread_mutex_unlock(&hook_lock);
    if (!hook)
        log_to_stderr(text);
    errno = saved;
}

void log_line(const char *format, ...)
{
    char line[320];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    log_text(line);
}

void fatal(const char *message)
{
    log_to_stderr(message);
    abort();
}
