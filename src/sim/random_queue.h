/*
 * A simulation's run queue. The seed decides between two orders: uniformly random,
 * and PCT (Burckhardt, Kothari, Musuvathi and Nagarakatte, 2010), where the fiber of highest
 * priority runs, and at a few random steps the running one drops to the lowest.
 *
 * A fiber's priority is its observer_note, whose low bits are the index of its host.
 */
#ifndef TWILL_SIM_RANDOM_QUEUE_H
#define TWILL_SIM_RANDOM_QUEUE_H

#include "fiber/fiber.h"

#define NOTE_HOST_MASK UINT64_C(0xffff)

enum { MAX_CHANGE_POINTS = 3 };

struct candidate {
    struct twill_fiber *fiber;
    bool mid_call; /* it has been woken, and has yet to leave the call that it waited in */
};

struct random_queue {
    struct candidate *heap; /* highest priority first */
    size_t count;
    size_t room;
    uint64_t random;
    uint64_t steps;
    uint64_t lowest; /* the priority of the last fiber to be demoted */
    bool is_uniform;
    uint64_t change_points[MAX_CHANGE_POINTS];
};

void random_queue_init(struct random_queue *queue, uint64_t seed);
void random_queue_destroy(struct random_queue *queue);

/* Gives a new fiber its priority. */
void random_queue_set_priority(struct random_queue *queue, struct twill_fiber *fiber);

/* Makes room for one random_queue_add. */
bool random_queue_reserve(struct random_queue *queue);
void random_queue_add(struct random_queue *queue, struct candidate candidate);

/* Takes one step. There must be a candidate. */
struct twill_fiber *random_queue_take(struct random_queue *queue);
/* Takes one that is in mid-call, by preference of that host; or gives NULL. It is not a step. */
struct twill_fiber *random_queue_take_woken(struct random_queue *queue, uint16_t host);
void random_queue_remove_host(struct random_queue *queue, uint16_t host);
/* Takes the last candidate, to empty the queue. */
struct candidate random_queue_pop(struct random_queue *queue);

#endif
