#ifndef TWILL_RUNTIME_POSTS_H
#define TWILL_RUNTIME_POSTS_H

#include <twill/base.h>

/* An item of a runtime's queue. For a call, fn is NULL and arg is the fiber, already made. */
struct post {
    twill_fn fn;
    void *arg;
    const void *site;
};

#endif
