/*
 * Chooses which runnable fiber goes next. The seed decides between two ways: uniformly at random,
 * and PCT (Burckhardt, Kothari, Musuvathi and Nagarakatte, 2010), where the fiber of highest
 * priority runs, and at a few random steps the running one drops to the lowest.
 *
 * A fiber's priority is its observer's note.
 */
#ifndef TWILL_SIM_PICKER_H
#define TWILL_SIM_PICKER_H

#include "fiber/fiber.h"

enum { MAX_CHANGE_POINTS = 3 };

struct candidate {
    struct twill_fiber *fiber;
    bool mid_call; /* it has been woken, and has yet to leave the call that it waited in */
};

struct picker {
    struct candidate *heap; /* highest priority first */
    size_t count;
    size_t room;
    uint64_t random;
    uint64_t steps;
    uint64_t lowest; /* the priority of the last fiber to be demoted */
    bool is_uniform;
    uint64_t change_points[MAX_CHANGE_POINTS];
};

void picker_init(struct picker *picker, uint64_t seed);
void picker_destroy(struct picker *picker);

/* Gives a new fiber its priority. */
void picker_rank(struct picker *picker, struct twill_fiber *fiber);

/* Makes room for one picker_add. */
bool picker_reserve(struct picker *picker);
void picker_add(struct picker *picker, struct candidate candidate);

/* Takes one step. There must be a candidate. */
struct twill_fiber *picker_take(struct picker *picker);
/* Takes the last candidate, to empty the picker. */
struct candidate picker_pop(struct picker *picker);

#endif
