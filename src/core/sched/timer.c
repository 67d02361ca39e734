#include "core/sched/timer.h"

struct wheel_place {
    unsigned level;
    unsigned slot;
};

/* A timer keeps its place as `elapsed` moves, since that never enters an occupied slot's span. */
static struct wheel_place place_of(const struct timer_wheel *wheel, twill_time deadline)
{
    const uint64_t when = (uint64_t)MAX(deadline, wheel->elapsed);
    const uint64_t differing = (when ^ (uint64_t)wheel->elapsed) | 1;
    const unsigned level = (63 - (unsigned)__builtin_clzll(differing)) / WHEEL_SLOT_BITS;
    return (struct wheel_place){level, (unsigned)(when >> (level * WHEEL_SLOT_BITS)) % WHEEL_SLOTS};
}

static struct wheel_place first_place(const struct timer_wheel *wheel)
{
    const unsigned level = (unsigned)__builtin_ctz(wheel->occupied_levels);
    return (struct wheel_place){level, (unsigned)__builtin_ctzll(wheel->occupied_slots[level])};
}

static void refresh_earliest(struct timer_wheel *wheel)
{
    twill_time earliest = TWILL_FOREVER;
    if (wheel->occupied_levels) {
        const struct wheel_place first = first_place(wheel);
        earliest = wheel->slots[first.level][first.slot].earliest;
    }
    store_relaxed(&wheel->earliest, earliest);
}

static void insert(struct timer_wheel *wheel, struct timer *timer)
{
    const struct wheel_place place = place_of(wheel, timer->deadline);
    struct timer_slot *const slot = &wheel->slots[place.level][place.slot];
    if (list_is_empty(&slot->timers) || timer->deadline < slot->earliest)
        slot->earliest = timer->deadline;
    list_append(&slot->timers, &timer->node);
    wheel->occupied_slots[place.level] |= UINT64_C(1) << place.slot;
    wheel->occupied_levels |= 1U << place.level;
}

static struct list take_slot(struct timer_wheel *wheel, struct wheel_place place)
{
    struct timer_slot *const slot = &wheel->slots[place.level][place.slot];
    const struct list timers = slot->timers;
    slot->timers.first = NULL;
    if ((wheel->occupied_slots[place.level] &= ~(UINT64_C(1) << place.slot)) == 0)
        wheel->occupied_levels &= ~(1U << place.level);
    return timers;
}

static struct timer *next_timer(struct list *timers)
{
    struct list_node *const node = list_shift(timers);
    return node ? container_of(node, struct timer, node) : NULL;
}

void timer_wheel_init(struct timer_wheel *wheel)
{
    refresh_earliest(wheel);
}

void timer_arm(struct timer_wheel *wheel, struct timer *timer, twill_time now)
{
    spin_lock(&wheel->lock);
    if (!wheel->occupied_levels)
        wheel->elapsed = now;
    insert(wheel, timer);
    store_relaxed(&timer->wheel, wheel);
    if (timer->deadline < timer_wheel_earliest(wheel))
        store_relaxed(&wheel->earliest, timer->deadline);
    spin_unlock(&wheel->lock);
}

void timer_disarm_slow(struct timer *timer)
{
    /* Pairs with timer_wheel_fire: once we see NULL, `expire` is done with the timer. */
    for (struct timer_wheel *wheel; (wheel = load_acquire(&timer->wheel));) {
        spin_lock(&wheel->lock);
        if (likely(load_relaxed(&timer->wheel) == wheel)) {
            const struct wheel_place place = place_of(wheel, timer->deadline);
            struct list *const timers = &wheel->slots[place.level][place.slot].timers;
            list_remove(timers, &timer->node);
            store_relaxed(&timer->wheel, NULL);
            if (list_is_empty(timers)) {
                (void)take_slot(wheel, place);
                refresh_earliest(wheel);
            }
        }
        spin_unlock(&wheel->lock);
    }
}

/* Fires what is due, or with `taken` only disarms it and lists it there. */
static ALWAYS_INLINE void advance(struct timer_wheel *wheel, twill_time now, struct list *taken)
{
    if (now < timer_wheel_earliest(wheel))
        return;
    spin_lock(&wheel->lock);
    while (wheel->occupied_levels && timer_wheel_earliest(wheel) <= now) {
        /* Nothing is due before the first slot's earliest. Its later timers go to lower levels. */
        wheel->elapsed = MAX(wheel->elapsed, timer_wheel_earliest(wheel));
        struct list timers = take_slot(wheel, first_place(wheel));
        for (struct timer *timer; (timer = next_timer(&timers));) {
            if (timer->deadline > wheel->elapsed) {
                insert(wheel, timer);
                continue;
            }
            const twill_time deadline = timer->deadline;
            if (taken)
                list_append(taken, &timer->node);
            else
                timer->expire(timer);
            if (timer->deadline != deadline)
                insert(wheel, timer);
            else /* pairs with timer_disarm */
                store_release(&timer->wheel, NULL);
        }
        refresh_earliest(wheel);
    }
    spin_unlock(&wheel->lock);
}

HOT void timer_wheel_fire(struct timer_wheel *wheel, twill_time now)
{
    advance(wheel, now, NULL);
}

struct list timer_wheel_take(struct timer_wheel *wheel, twill_time now)
{
    struct list taken = {NULL};
    advance(wheel, now, &taken);
    return taken;
}

void timer_wheel_move(struct timer_wheel *from, struct timer_wheel *to)
{
    spin_lock(&from->lock);
    spin_lock(&to->lock);
    while (from->occupied_levels) {
        struct list timers = take_slot(from, first_place(from));
        for (struct timer *timer; (timer = next_timer(&timers));) {
            insert(to, timer);
            /* Pairs with timer_disarm, which then locks the right wheel. */
            store_release(&timer->wheel, to);
        }
    }
    refresh_earliest(from);
    refresh_earliest(to);
    spin_unlock(&to->lock);
    spin_unlock(&from->lock);
}
