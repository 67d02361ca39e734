/*
 * A fiber's descriptor. A plain thread has one too, with no scheduler, so that both wait alike.
 *
 * Fields marked "at rest" are zero again by the time a fiber ends, so a spawn need not write them.
 */
#ifndef TWILL_FIBER_FIBER_H
#define TWILL_FIBER_FIBER_H

#include <twill/stackless.h>

#include "arch/context.h"
#include "base/list.h"
#include "base/tuning.h"
#include "fiber/stretch.h"
#include "lockfree/inbox.h"
#include "lockfree/join_word.h"
#include "lockfree/verdict.h"
#include "os/parker.h"
#include "os/spinlock.h"

/* What a fiber waits for, as reports name it. */
enum wait_kind {
    WAIT_SLEEP,
    WAIT_JOIN,
    WAIT_SEND,
    WAIT_RECV,
    WAIT_BROADCAST,
    WAIT_SELECT,
    WAIT_MUTEX,
    WAIT_READ_LOCK,
    WAIT_WRITE_LOCK,
    WAIT_COND,
    WAIT_SEM,
    WAIT_WAITGROUP,
    WAIT_ONCE,
    WAIT_SCOPE,
    WAIT_SCOPE_ROOM,
    WAIT_PAUSE,
    WAIT_BLOCKING,
    WAIT_READABLE,
    WAIT_WRITABLE,
    WAIT_ACCEPT,
    WAIT_POLL,
    WAIT_FILE,
    WAIT_CHILD,
    WAIT_CONNECT,
    WAIT_CLOSE,
    WAIT_DESCRIPTOR,
    WAIT_HOST,
    WAIT_KINDS
};

/* How far a wait with a pause hook has come: see core/wait/pause_hook.h. */
enum wait_stage { STAGE_WAITING, STAGE_RESUMED, STAGE_SET_ASIDE };

/* Whether a fiber has more to run than a plain function: see io/stackless.c. */
enum __attribute__((packed)) continuation_state {
    CONTINUATION_NONE,
    CONTINUATION_SET,     /* and has yet to wait */
    CONTINUATION_WAITING, /* with no stack; or woken, and has yet to take its nodes back */
    CONTINUATION_BARRED   /* the fiber is ending */
};

struct twill_fiber {
    /* What a switch and a wake touch. */
    OWN_LINE struct context context;
    struct inbox_node link; /* in an inbox, a worker's pinned queue or a free list */
    struct stack *stack;    /* NULL until it first runs, and in a stackless wait */
    struct scheduler *scheduler;
    struct verdict verdict;
    union {
        /* Of the current wait: 0, unless its winner says otherwise. Before that: see branches.c. */
        int outcome;
        int final_errno; /* once it has ended, if it needed cleanup */
    };
    union {
        struct {
            uint16_t pins;    /* at rest */
            int16_t priority; /* at rest; above 0 is high, and below it low */
        };
        uint32_t is_special; /* either of them, so that a fast path tests one word */
    };
    uint16_t shields; /* at rest */
    ATOMIC(uint8_t) wait_stage;
    /* These three mean something while the fiber waits. */
    ATOMIC(uint8_t) wait_kind;
    ATOMIC(const void *) wait_object;
    OWN_LINE ATOMIC(twill_time) wait_since; /* by the worker's clock; for a new one, its spawn */

    /* The rest of what a spawn and a join touch. */
    union {
        twill_fn fn;
        twill_ready_fn ready_fn; /* a continuation's */
    };
    union {
        void *arg;                     /* until it begins */
        struct pause_hook *pause_hook; /* from then on: the innermost, or NULL */
    };
    ATOMIC(const void *) spawn_site;
    struct join_word join;
    int result; /* before it begins: see stack_wait.c */
    uint8_t stack_order;
    uint8_t orphan_source; /* at rest; an orphan's source plus one, until a worker takes it */
    bool needs_cleanup;    /* at rest; set with anything else that is, and for a twill_call */
    enum continuation_state continuation; /* at rest */
    ATOMIC(uint64_t) id;
    struct spinlock lock; /* a canceller holds it throughout */
    union {
        struct {
            union {
                uint16_t pinned_to;
                bool owns_arg; /* a child's, until it begins: the argument is a twill_cxx_child */
            };
            /* At rest. The worker index that a pinned fiber keeps, plus one, or 0. */
            uint16_t kept_index;
        };
        struct parker parker; /* a plain thread's */
    };

    /* What most fibers never touch. */
    OWN_LINE struct fiber_locals *locals; /* at rest */
    struct list open_scopes;              /* at rest; changed under `lock` */
    struct twill_scope *scope;            /* at rest */
    union {
        struct list_node sibling; /* under the scope's lock */
        void *left_for_joiner;    /* by twill_cxx_leave */
    };
    char *name;             /* at rest; on the heap, and changed under `lock` */
    struct agent *agent;    /* at rest; changed under `lock` */
    uint64_t observer_note; /* the observer's own */
};

static_assert(sizeof(struct twill_fiber) == (size_t)3 * CACHE_LINE, "a descriptor is three lines");

/* A plain thread has no stack of twill's, in whose header to keep more. */
struct thread_descriptor {
    struct twill_fiber fiber;
    struct stretch stretch;
};

static inline bool fiber_is_in_stretch(const struct twill_fiber *fiber)
{
    return unlikely(load_relaxed(&fiber->verdict.signals) & IN_STRETCH);
}

/* For the fiber itself. */
static inline void fiber_end_stretches(struct twill_fiber *fiber)
{
    if (fiber_is_in_stretch(fiber))
        fetch_and(&fiber->verdict.signals, ~IN_STRETCH, RELAXED);
}

static inline bool fiber_is_thread(const struct twill_fiber *fiber)
{
    return fiber->scheduler == NULL;
}

static inline bool fiber_has_begun(const struct twill_fiber *fiber)
{
    return fiber->stack || fiber->continuation == CONTINUATION_WAITING;
}

/* False if the descriptor's next fiber would inherit something. */
static inline bool fiber_is_at_rest(const struct twill_fiber *fiber)
{
    return !fiber->is_special && !fiber->kept_index && fiber->shields == 0 &&
           !fiber->needs_cleanup && !fiber->locals && list_is_empty(&fiber->open_scopes) &&
           !fiber->scope && !fiber->name && !fiber->agent && !fiber->continuation &&
           !fiber->orphan_source;
}

/* For the fiber itself, or for whoever has yet to launch it. */
static inline void fiber_set_priority(struct twill_fiber *fiber, int priority)
{
    /* A launch reads `is_special` next, and would stall on a fresh store to half of it. */
    if (likely(priority == fiber->priority))
        return;
    fiber->priority = (int16_t)priority;
    fiber->needs_cleanup = true;
}

/* For reports. A fiber that a pause has set aside is going to take up its wait again. */
static inline bool fiber_is_waiting(const struct twill_fiber *fiber)
{
    return verdict_is_open(&fiber->verdict) || load_relaxed(&fiber->wait_stage) == STAGE_SET_ASIDE;
}

/* From just below the saved registers up to the frames of the call that waits. */
static ALWAYS_INLINE void fiber_prefetch_stack(const struct twill_fiber *fiber)
{
    const uintptr_t sp = (uintptr_t)load_relaxed(&fiber->context.sp);
    for (uintptr_t line = 0; sp && line < PREFETCHED_STACK_LINES; line++)
        __builtin_prefetch((const void *)(sp + (line - 1) * CACHE_LINE));
}

/* Its stack, what it waited for, and the rest of the descriptor. */
static ALWAYS_INLINE void fiber_prefetch(const struct twill_fiber *fiber)
{
    fiber_prefetch_stack(fiber);
    __builtin_prefetch(load_relaxed(&fiber->wait_object));
    __builtin_prefetch(&fiber->wait_since);
}

/* NULL gives NULL. */
static inline struct twill_fiber *fiber_of_link(struct inbox_node *link)
{
    return link ? container_of(link, struct twill_fiber, link) : NULL;
}

static inline struct twill_fiber *fiber_of_verdict(struct verdict *verdict)
{
    return container_of(verdict, struct twill_fiber, verdict);
}

#endif
