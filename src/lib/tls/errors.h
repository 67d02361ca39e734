/* OpenSSL's error queue and errno. The queue is the thread's, so it is emptied before a wait. */
#ifndef TWILL_LIB_TLS_ERRORS_H
#define TWILL_LIB_TLS_ERRORS_H

#include <stdlib.h>

#include <openssl/err.h>

#include <twill/version.h>

/* Begins a run of OpenSSL calls with no wait in it, and returns what openssl_leave needs. */
static inline int openssl_enter(void)
{
    const int saved = errno;
    ERR_clear_error();
    return saved;
}

static inline void openssl_leave(int saved_errno)
{
    ERR_clear_error();
    errno = saved_errno;
}

static inline void *malloc_keeping_errno(size_t size)
{
    const int saved = errno;
    void *const block = malloc(size);
    *(volatile int *)&errno = saved; /* compilers assume that malloc left it alone */
    return block;
}

static inline const char *openssl_reason(unsigned long error)
{
    if (ERR_SYSTEM_ERROR(error))
        return twill_strerror(ERR_GET_REASON(error));
    const char *const reason = ERR_reason_error_string(error);
    return reason ? reason : "unknown error";
}

#endif
