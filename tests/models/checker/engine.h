/*
 * What the checker asks of Relacy: the threads, the order in which they run, and which store each
 * atomic load returns. Relacy sees an atomic as a cell that holds the serial number of a store.
 */
#ifndef TWILL_TESTS_ENGINE_H
#define TWILL_TESTS_ENGINE_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Thread 0 runs the model's body, and starts the others. */
enum { ENGINE_THREADS = 5, ENGINE_CELLS = 4096 };

struct search {
    void (*body)(void);
    unsigned threads;     /* besides thread 0 */
    unsigned preemptions; /* 0 makes the search random */
    uint64_t first_run;   /* a random execution's number is its seed */
    uint64_t runs;
};

enum search_result { SEARCH_PASSED, SEARCH_FAILED, SEARCH_DEADLOCK };

/* Stops at the first execution that fails. */
enum search_result engine_search(const struct search *search);
__attribute__((noreturn)) void engine_fail(void);
unsigned engine_choose(unsigned count);

/* None of these orders memory, except that a new thread sees what its parent did. */
unsigned engine_thread(void);
void engine_spawn(void (*run)(unsigned), unsigned arg); /* `run` is the same for all */
void engine_offer_switch(void);
/* False if it was timed, and timed out. */
bool engine_park(bool timed);
void engine_unpark(unsigned thread);

/* These never switch threads. A new cell holds 0, which every thread can see. */
unsigned engine_new_cell(void);
unsigned engine_load(unsigned cell, bool acquire);
unsigned engine_load_newest(unsigned cell, bool acquire);
void engine_store(unsigned cell, unsigned store, bool release);
void engine_exchange(unsigned cell, unsigned store, bool acquire, bool release);
/* With `as_of_last_rmw` it does not cover the stores that the thread has made since. */
void engine_fence(bool as_of_last_rmw);
/* From now on the thread gets no stale store that it has had before, so that a spin ends. */
void engine_refresh(void);

#ifdef __cplusplus
}
#endif

#endif
