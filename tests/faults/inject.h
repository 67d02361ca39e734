/* What the wrappers ask before each call, and what they count. */
#ifndef TWILL_TESTS_FAULTS_INJECT_H
#define TWILL_TESTS_FAULTS_INJECT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum fault_kind { FAULT_NONE, FAULT_ERROR, FAULT_INTERRUPT, FAULT_SHORT_COUNT };

/* Strikes `count` calls of one function in a row, from its `first` on (counting from 1). */
struct fault {
    enum fault_kind kind;
    const char *function;
    unsigned first;
    unsigned count;
    int error; /* for FAULT_ERROR; 0 means the function's usual one */
};

/* A wrapped function. One that cannot fail, and can only be interrupted, has no error. */
struct call {
    const char *name;
    int error;
    bool is_interruptible;
    bool has_count;
};

/* Each function that was called, in memory that a child shares with its parent. */
struct snapshots {
    struct {
        const struct call *_Atomic call;
        atomic_uint times;
    } of[128];
    atomic_uint strikes;
    atomic_int error; /* of the last strike */
    int64_t mapped_after_clean_run;
};

/* What the library holds, as far as the wrappers see. */
struct holdings {
    atomic_long blocks;
    atomic_long mapped_bytes;
    atomic_long unjoined_threads;
};

/* Kernels to pretend to be. Set them before the first runtime starts. */
struct pretence {
    enum { ADVICE_AS_IS, ADVICE_REFUSED, ADVICE_IGNORED } guard_advice;
    unsigned deepest_ring; /* deeper ones give ENOMEM; 0 for no limit */
    atomic_uint last_ring_depth;
};

extern struct holdings holdings;
extern struct pretence pretence;

struct snapshots *inject_sightings(void);
/* Starts the counts afresh. */
void inject_arm(struct fault fault);
void inject_disarm(void);
enum fault_kind inject_armed_kind(void);
bool inject_is_armed_for(const char *function);

/* For the wrappers. After FAULT_ERROR or FAULT_INTERRUPT errno is set. */
enum fault_kind inject_consult(const struct call *call);

static inline bool inject_fails(const struct call *call)
{
    const enum fault_kind kind = inject_consult(call);
    return kind == FAULT_ERROR || kind == FAULT_INTERRUPT;
}

/* Begins a wrapper's definition. CMakeLists.txt finds the names to wrap by these macros. */
#define WRAP(type, name, parameters)              \
    type __real_##name parameters __asm__(#name); \
    type __wrap_##name parameters;                \
    type __wrap_##name parameters

#define CALL(name, error, is_interruptible, has_count)                               \
    __extension__({                                                                  \
        static const struct call call_ = {name, error, is_interruptible, has_count}; \
        &call_;                                                                      \
    })

/* A whole wrapper, for a function that gives `failure` and sets errno. */
#define WRAP_PLAIN(type, name, parameters, arguments, failure, error, is_interruptible) \
    WRAP(type, name, parameters)                                                        \
    {                                                                                   \
        return inject_fails(CALL(#name, error, is_interruptible, false))                \
                   ? (failure)                                                          \
                   : __real_##name arguments;                                           \
    }

#endif
