/*
 * A runtime's store of stacks. It maps them in arenas of up to 64, so that a million need few
 * mappings, keeps spare ones warm for a while, and then gives their memory back.
 */
#ifndef TWILL_FIBER_STACK_DEPOT_H
#define TWILL_FIBER_STACK_DEPOT_H

#include <pthread.h>

#include "base/atomic.h"
#include "base/list.h"
#include "fiber/stack.h"
#include "fiber/surplus.h"

struct stack_shelf {
    struct stack **warm;  /* coldest first */
    size_t room;          /* in `warm`: for every stack of the arenas, so that giving cannot fail */
    size_t capacity;      /* stacks, in the arenas */
    struct surplus spare; /* counts `warm` */
    struct list vacant;   /* arenas that have a stack with no memory behind it */
};

struct stack_depot {
    pthread_mutex_t lock;
    struct stack_shelf shelves[STACK_ORDERS];
    struct list arenas;
    ATOMIC(size_t) resident; /* stacks that hold memory: in use, cached or warm */
    ATOMIC(size_t) warm;
    ATOMIC(size_t) mapped; /* bytes, in all arenas */
};

/* The depot starts zeroed. */
void stack_depot_init(struct stack_depot *depot);
/* Unmaps every stack, wherever it is. */
void stack_depot_destroy(struct stack_depot *depot);

/* Gives up to STACK_BATCH warm stacks, or else new ones, and returns how many. */
size_t stack_depot_take(struct stack_depot *depot, unsigned order, struct stack **out);
/* False if a stack could not be mapped even with every other one given back. */
bool stack_depot_could_supply(const struct stack_depot *depot, unsigned order);
void stack_depot_give(struct stack_depot *depot, unsigned order, struct stack *const *stacks,
                      size_t count);

/* Releases some stacks that went unused since the period began. True if more are left. */
bool stack_depot_trim(struct stack_depot *depot);
void stack_depot_begin_period(struct stack_depot *depot);

#endif
