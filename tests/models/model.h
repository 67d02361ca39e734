/*
 * The one header that a model needs. A model is a C function that uses twill's real code from a few
 * threads, and the checker runs it again and again, under different schedules and with loads that
 * return different stores. docs/models.md says what is checked.
 *
 *     static void an_item_arrives(void) { ...set up...; RUN_THREADS(send, receive); EXPECT(...); }
 *
 *     const struct model models[] = {MODEL(an_item_arrives, .threads = 2, .preemptions = 3), ...};
 *     return RUN_MODELS(models);
 *
 * Every execution starts with an empty heap, but a model must reset its own static variables.
 */
#ifndef TWILL_TESTS_MODEL_H
#define TWILL_TESTS_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct model {
    const char *name;
    void (*body)(void);
    unsigned threads;     /* that the body starts, at most MODEL_MAX_THREADS */
    unsigned preemptions; /* the bound of the exhaustive search; 0 for no such search */
    unsigned runs;        /* random executions; 0 for the default */
};

enum { MODEL_MAX_THREADS = 4 };

#define MODEL(fn, ...) ((struct model){.name = #fn, .body = (fn), __VA_ARGS__})
#define RUN_MODELS(models) model_main(argc, argv, models, sizeof(models) / sizeof((models)[0]))

int model_main(int argc, char **argv, const struct model *models, size_t count);

/* Runs each function on a thread of its own, and returns when all have. Once for each execution. */
#define RUN_THREADS(...) model_run_threads((void (*const[])(void)){__VA_ARGS__, NULL})

void model_run_threads(void (*const *bodies)(void));

#define EXPECT(condition) ((condition) ? (void)0 : model_fail("expected " #condition))

__attribute__((noreturn)) void model_fail(const char *message);

/* A number below `count`. The search tries each. */
unsigned model_choose(unsigned count);

/* In a loop that waits for another thread's store. If none can come, that is a livelock. */
void model_spin(void);

/* Heap blocks that have not been freed. */
size_t model_live_blocks(void);

/* How far each reading moves the clock, for the rest of this execution. */
void model_set_tick(int64_t ns);

/* A deadline that may pass at any point of a wait, or never. */
int64_t model_deadline(void);

/* The descriptor of the nth thread of RUN_THREADS, from 0, to send it signals. */
struct twill_fiber *model_descriptor(unsigned nth);

#endif
