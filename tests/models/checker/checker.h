/* What the checker's parts, and the stand-ins for the operating system, ask of one another. */
#ifndef TWILL_TESTS_CHECKER_H
#define TWILL_TESTS_CHECKER_H

#include "../model.h"
#include "../stand_ins/system.h"
#include "engine.h"

/* Where the checked code called from. */
#define CALLER ((uintptr_t)__builtin_return_address(0))

/* ---- threads.c ---- */

/* For each thread, how many of its steps happen before some point. */
struct vector_clock {
    uint32_t of[ENGINE_THREADS];
};

struct model_thread {
    unsigned index; /* in order of creation; the body's thread is 0 */
    struct vector_clock now;
    struct vector_clock at_last_fence; /* what its relaxed stores release */
    struct vector_clock at_next_fence; /* what its relaxed loads have yet to acquire */
    bool may_spin_usefully;            /* a load of its last try may now return something else */
    struct model_stack *stack;
};

/* The running thread. NULL while the body's thread is alone, when nothing needs checking. */
extern struct model_thread *checked_thread;

/* `gaps` is 0, or makes a random search offer a switch at one step in 2^gaps. */
void threads_begin_execution(uint64_t seed, unsigned gaps);
void threads_start(void (*run)(void *), void *arg);
/* Comes before each atomic step. */
void threads_offer_switch(void);
void threads_note_change(void);
/* A futex. False if the wait was timed, and timed out. */
bool threads_wait_at(const void *address, bool timed);
unsigned threads_wake_at(const void *address, unsigned most);

/* ---- atomics.c ---- */

enum rmw { RMW_EXCHANGE, RMW_ADD, RMW_SUB, RMW_AND, RMW_OR };

struct atomic_access {
    void *address;
    unsigned size;
    int order;
    uintptr_t caller;
};

/* At most `stale_loads` loads will return a store that is not the newest. */
void atomics_begin_execution(unsigned stale_loads);
uint64_t atomics_load(struct atomic_access access);
uint64_t atomics_load_newest(struct atomic_access access);
void atomics_store(struct atomic_access access, uint64_t value);
uint64_t atomics_rmw(struct atomic_access access, enum rmw kind, uint64_t operand);
bool atomics_cas(struct atomic_access access, void *expected, uint64_t value, int failure_order);

/* ---- shadow.c ---- */

void shadow_begin_execution(void);
void shadow_access(const void *address, size_t size, bool is_write, uintptr_t caller);
/* Checks an atomic access, and returns where that atomic's number is kept: 0 if it has none. */
uint16_t *shadow_atomic(const void *address, size_t size, uintptr_t caller);
/* Counts as a write of whatever has been touched in the range. */
void shadow_release(uintptr_t low, uintptr_t high, uintptr_t caller);

/* ---- regions.c ---- */

void regions_begin_execution(void);
/* False for memory that is not checked: constants and thread-locals. Fails if it is dead. */
bool regions_check(uintptr_t address, uintptr_t caller);
/* Zeroed. An address is never used twice in an execution. */
void *regions_alloc(size_t size, size_t alignment);
size_t regions_size_of(const void *start);
/* An empty stack. It replaces any that had the same top. */
struct model_stack *regions_new_stack(uintptr_t low, uintptr_t high);
void regions_enter_frame(uintptr_t bottom);
void regions_leave_frame(uintptr_t caller);

/* ---- trace.c ---- */

void trace_begin_execution(void);
void trace_step(const char *what, const void *address, uint64_t value, uintptr_t caller);
/* `earlier` is the other access of a race, or 0. */
__attribute__((noreturn)) void trace_fail(const char *message, uintptr_t caller, uintptr_t earlier);
void trace_print(bool deadlocked, bool with_steps);

/* ---- stand_ins/ ---- */

void clock_begin_execution(void);
void descriptors_begin_execution(void);
void kernel_begin_execution(void);

/* threads_wait_at, by the clock. A negative time is no limit. */
bool clock_wait_at(const void *address, int64_t ns, uintptr_t caller);

/* No call that is modelled has need of more arguments. */
struct kernel_call {
    long number;
    long arguments[4];
    uintptr_t caller;
};

/* Any call but the futex. Returns the result or a negative errno. */
long kernel_serve(struct kernel_call call);

#endif
