/* Fiber-local storage: a table for each fiber, as long as the highest key that it has set. */
#include "sync/keys.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <twill/fiber.h>

#include "base/memory.h"
#include "core/wait/wait.h"

/* A destructor may set values anew; as in POSIX, only this many passes are made. */
enum { DESTRUCTOR_PASSES = 4 };

typedef void (*destructor)(void *);

struct fiber_locals {
    size_t count;
    void *values[];
};

/*
 * Keys count from 1, so that a zeroed one is invalid. Relaxed order is enough: whatever the program
 * does to pass a key to another thread also publishes these.
 */
static ATOMIC(unsigned) keys_made;
static ATOMIC(destructor) destructors[TWILL_MAX_KEYS];

/* Not a pthread_once, which would remember a failure for good. */
static struct spinlock thread_exit_lock;
static pthread_key_t thread_exit_key;
static bool has_thread_exit_key;

static bool destroy_pass(struct twill_fiber *self)
{
    bool any = false;
    for (size_t i = 0; i < self->locals->count; i++) {
        void *const value = self->locals->values[i];
        const destructor destroy = load_relaxed(&destructors[i]);
        if (value && destroy) {
            self->locals->values[i] = NULL;
            destroy(value);
            any = true;
        }
    }
    return any;
}

void keys_destroy_values(struct twill_fiber *self)
{
    /* A fiber that is dropped has no stack on which a destructor could wait. */
    const unsigned passes = self->stack || fiber_is_thread(self) ? DESTRUCTOR_PASSES : 0;
    for (unsigned pass = 0; self->locals && pass < passes && destroy_pass(self); pass++) {
    }
    free(self->locals);
    self->locals = NULL;
}

static void on_thread_exit(void *self)
{
    keys_destroy_values(self);
}

static bool arrange_thread_exit(struct twill_fiber *self)
{
    const int saved = errno;
    spin_lock(&thread_exit_lock);
    if (!has_thread_exit_key)
        has_thread_exit_key = pthread_key_create(&thread_exit_key, on_thread_exit) == 0;
    const bool arranged = has_thread_exit_key && pthread_setspecific(thread_exit_key, self) == 0;
    spin_unlock(&thread_exit_lock);
    errno = saved;
    return arranged;
}

static bool make_room(struct twill_fiber *self, size_t needed)
{
    const size_t before = self->locals ? self->locals->count : 0;
    if (needed <= before)
        return true;
    if (before == 0 && fiber_is_thread(self) && !arrange_thread_exit(self))
        return false;
    const size_t count = (size_t)1 << log2_ceiling(MAX(needed, 4));
    struct fiber_locals *const locals =
        memory_resize(self->locals, sizeof *locals + count * sizeof(void *));
    if (!locals)
        return false;
    memset(locals->values + before, 0, (count - before) * sizeof(void *));
    locals->count = count;
    self->locals = locals;
    self->needs_cleanup = true;
    return true;
}

int twill_key_new(twill_key *out, void (*destroy)(void *))
{
    if (!out)
        return -EINVAL;
    unsigned made = load_relaxed(&keys_made);
    do {
        if (made == TWILL_MAX_KEYS)
            return -EAGAIN;
    } while (!cas(&keys_made, &made, made + 1, RELAXED));
    store_relaxed(&destructors[made], destroy);
    *out = made + 1;
    return 0;
}

int twill_key_set(twill_key key, void *value)
{
    if (key == 0 || key > load_relaxed(&keys_made))
        return -EINVAL;
    struct twill_fiber *const self = wait_self();
    if (!make_room(self, key))
        return -ENOMEM;
    self->locals->values[key - 1] = value;
    return 0;
}

void *twill_key_get(twill_key key)
{
    const struct fiber_locals *const locals = wait_self()->locals;
    return locals && key != 0 && key <= locals->count ? locals->values[key - 1] : NULL;
}
