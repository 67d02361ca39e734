/* Backtraces of fibers, from copies of their stacks. Equal backtraces are one object. */
#ifndef TWILL_INSPECT_UNWIND_H
#define TWILL_INSPECT_UNWIND_H

#include <twill/time.h>

#include "arch/registers.h"
#include "inspect/symbols.h"

enum { MAX_FRAMES = 64, WINDOW_SIZE = 64 * 1024, CACHE_BUCKETS = 256, KEPT_READS = 32 };

struct backtrace {
    size_t count;
    uint64_t pcs[MAX_FRAMES]; /* each within its call, innermost first */
    bool is_complete;         /* it reaches the fiber's entry */
    uint64_t user_hash;       /* a hash of the frames that are not twill's own */
    /* For the cache: how deep the stack was, and how far below its top each return address lay. */
    size_t depth;
    uint32_t slots[MAX_FRAMES];
    const struct backtrace *next_in_bucket;
};

/* A copy of part of one stack, which moves when a read falls outside it. */
struct stack_window {
    uintptr_t limit; /* these two bound the stack */
    uintptr_t top;
    uintptr_t start;
    size_t length;
    char bytes[WINDOW_SIZE];
};

struct stack_read {
    uint64_t address;
    uint64_t word;
};

struct unwinder {
    struct symbols symbols;
    bool works;
    const struct registers *caller; /* as in struct report */
    twill_time waits_until;         /* for threads that compute to answer */
    uintptr_t entry_pc;             /* where the backtraces of own threads end, or 0 */
    struct registers registers;
    struct stack_window window;
    struct stack_read reads[KEPT_READS]; /* the latest that libdw asked for */
    size_t read_count;
    void *backtraces;                             /* a search tree */
    const struct backtrace *cache[CACHE_BUCKETS]; /* of suspended fibers, by stack depth */
};

/* NULL if there is no memory. Without libdw, it gives no backtraces. */
struct unwinder *unwinder_new(void);
void unwinder_delete(struct unwinder *unwinder);

/* Copies up to `most` bytes from `start`. Safe in a signal handler. */
bool stack_window_move(struct stack_window *window, uintptr_t start, size_t most);
/* Moves the window if need be. */
bool stack_window_read(struct stack_window *window, uintptr_t address, void *to, size_t size);

/* Follows the unwind tables from the unwinder's registers and window, if it `works`. */
void unwind_walk(struct unwinder *unwinder, struct backtrace *trace);

/* These give NULL if there is no backtrace to be had. The first gives the unwinder's own copy. */
struct backtrace *unwind_intern(struct unwinder *unwinder, const struct backtrace *trace);
const struct backtrace *unwind_suspended(struct unwinder *unwinder, uintptr_t sp, uintptr_t top);

#endif
