/* Things that the network does later: single events, and packets that arrive one by one. */
#ifndef TWILL_SIM_NET_WIRE_H
#define TWILL_SIM_NET_WIRE_H

#include "fiber/timer_node.h"

enum event_state { EVENT_IDLE, EVENT_ARMED, EVENT_DUE };

/* A timer's own function may not use timers, so an event runs just after that. */
struct event {
    struct timer timer;
    struct list_node node;
    enum event_state state;
    void (*run)(struct event *event);
};

/* It heads a block from the heap. */
struct packet {
    struct list_node node;
    twill_time arrival;
};

struct wire {
    struct event next;
    struct list packets;                                       /* in order of arrival */
    void (*deliver)(struct wire *wire, struct packet *packet); /* takes the packet */
};

void event_schedule(struct event *event, twill_time when);
void event_cancel(struct event *event);

/* The packet comes after those that arrive at the same time. */
void wire_put(struct wire *wire, struct packet *packet);
/* NULL if the wire is empty. */
struct packet *wire_last(const struct wire *wire);
void wire_clear(struct wire *wire);

#endif
