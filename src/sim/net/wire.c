#include "sim/net/wire.h"

#include <stdlib.h>

#include "core/sched/race_order.h"
#include "os/clock.h"
#include "sim/simulation.h"

static struct list *due_events(void)
{
    return &simulation_of(this_worker())->network.due;
}

static void become_due(struct timer *timer)
{
    struct event *const event = container_of(timer, struct event, timer);
    event->state = EVENT_DUE;
    list_append(due_events(), &event->node);
}

void event_schedule(struct event *event, twill_time when)
{
    event_cancel(event);
    event->state = EVENT_ARMED;
    event->timer.deadline = when;
    event->timer.expire = become_due;
    timer_arm(&this_worker()->timers, &event->timer, clock_now());
}

void event_cancel(struct event *event)
{
    if (event->state == EVENT_DUE)
        list_remove(due_events(), &event->node);
    timer_disarm(&event->timer);
    event->state = EVENT_IDLE;
}

void network_run_due(struct network *network)
{
    for (struct list_node *node; (node = list_shift(&network->due));) {
        struct event *const event = container_of(node, struct event, node);
        /* ThreadSanitizer is to see this as one more turn. */
        race_take_worker(this_worker());
        event->state = EVENT_IDLE;
        event->run(event);
        race_give_worker(this_worker());
    }
}

static struct packet *packet_of(struct list_node *node)
{
    return container_of(node, struct packet, node);
}

static void deliver_first(struct event *event)
{
    struct wire *const wire = container_of(event, struct wire, next);
    struct packet *const packet = packet_of(list_shift(&wire->packets));
    if (!list_is_empty(&wire->packets))
        event_schedule(event, packet_of(wire->packets.first)->arrival);
    wire->deliver(wire, packet);
}

void wire_put(struct wire *wire, struct packet *packet)
{
    struct list_node *const first = wire->packets.first;
    if (!first || packet->arrival < packet_of(first)->arrival) {
        list_prepend(&wire->packets, &packet->node);
        wire->next.run = deliver_first;
        event_schedule(&wire->next, packet->arrival);
        return;
    }
    struct list_node *before = first->prev;
    while (packet_of(before)->arrival > packet->arrival)
        before = before->prev;
    /* The list is a ring, so the end of one that starts at the next node is the right place. */
    list_append(&(struct list){before->next}, &packet->node);
}

struct packet *wire_last(const struct wire *wire)
{
    return list_is_empty(&wire->packets) ? NULL : packet_of(wire->packets.first->prev);
}

void wire_clear(struct wire *wire)
{
    event_cancel(&wire->next);
    for (struct list_node *node; (node = list_shift(&wire->packets));)
        free(packet_of(node));
}
