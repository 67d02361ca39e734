/* The heap, mappings and threads: these are counted, as well as made to fail. */
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#include "inject.h"
#include "support/test.h"

enum { GUARD_INSTALL = 102 }; /* MADV_GUARD_INSTALL, which older headers lack */

/* The library also frees blocks that the C library allocated for it, so ours are listed. */
static void *_Atomic blocks[4096];

static void hold(atomic_long *count, long amount)
{
    atomic_fetch_add_explicit(count, amount, memory_order_relaxed);
}

static bool replace_block(void *before, void *after)
{
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        void *expected = before;
        if (atomic_load_explicit(&blocks[i], memory_order_relaxed) == before &&
            atomic_compare_exchange_strong_explicit(&blocks[i], &expected, after,
                                                    memory_order_relaxed, memory_order_relaxed))
            return true;
    }
    return false;
}

static void *remember(void *block)
{
    if (block) {
        CHECK(replace_block(NULL, block));
        hold(&holdings.blocks, 1);
    }
    return block;
}

static void forget(void *block)
{
    if (block && replace_block(block, NULL))
        hold(&holdings.blocks, -1);
}

#define IS_REFUSED(name, error) inject_fails(CALL(name, error, false, false))

WRAP(void *, malloc, (size_t size))
{
    return IS_REFUSED("malloc", ENOMEM) ? NULL : remember(__real_malloc(size));
}

WRAP(void *, calloc, (size_t count, size_t size))
{
    return IS_REFUSED("calloc", ENOMEM) ? NULL : remember(__real_calloc(count, size));
}

WRAP(void *, aligned_alloc, (size_t alignment, size_t size))
{
    return IS_REFUSED("aligned_alloc", ENOMEM) ? NULL
                                               : remember(__real_aligned_alloc(alignment, size));
}

WRAP(void *, realloc, (void *block, size_t size))
{
    if (IS_REFUSED("realloc", ENOMEM))
        return NULL;
    forget(block);
    return remember(__real_realloc(block, size));
}

WRAP(void, free, (void *block))
{
    forget(block);
    __real_free(block);
}

WRAP(void *, mmap, (void *at, size_t size, int access, int flags, int fd, off_t offset))
{
    /* Mapping over what is there takes nothing new. */
    if (flags & MAP_FIXED)
        return __real_mmap(at, size, access, flags, fd, offset);
    if (IS_REFUSED("mmap", ENOMEM))
        return MAP_FAILED;
    void *start = __real_mmap(at, size, access, flags, fd, offset);
    if (start != MAP_FAILED)
        hold(&holdings.mapped_bytes, (long)size);
    return start;
}

WRAP(int, munmap, (void *start, size_t size))
{
    if (IS_REFUSED("munmap", ENOMEM) || __real_munmap(start, size) != 0)
        return -1;
    hold(&holdings.mapped_bytes, -(long)size);
    return 0;
}

WRAP(int, madvise, (void *start, size_t size, int advice))
{
    if (advice != GUARD_INSTALL || pretence.guard_advice == ADVICE_AS_IS)
        return IS_REFUSED("madvise", ENOMEM) ? -1 : __real_madvise(start, size, advice);
    if (pretence.guard_advice == ADVICE_IGNORED)
        return 0;
    errno = EINVAL;
    return -1;
}

WRAP_PLAIN(int, mprotect, (void *start, size_t size, int access), (start, size, access), -1, ENOMEM,
           false)

WRAP(int, pthread_create,
     (pthread_t * out, const pthread_attr_t *how, void *(*run)(void *), void *arg))
{
    const int error =
        IS_REFUSED("pthread_create", EAGAIN) ? EAGAIN : __real_pthread_create(out, how, run, arg);
    hold(&holdings.unjoined_threads, error == 0);
    return error;
}

WRAP(int, pthread_join, (pthread_t thread, void **result))
{
    hold(&holdings.unjoined_threads, -1);
    return __real_pthread_join(thread, result);
}

WRAP(int, pthread_detach, (pthread_t thread))
{
    hold(&holdings.unjoined_threads, -1);
    return __real_pthread_detach(thread);
}

WRAP_PLAIN(int, pthread_key_create, (pthread_key_t * out, void (*destroy)(void *)), (out, destroy),
           EAGAIN, EAGAIN, false)
WRAP_PLAIN(int, pthread_setspecific, (pthread_key_t key, const void *value), (key, value), ENOMEM,
           ENOMEM, false)
