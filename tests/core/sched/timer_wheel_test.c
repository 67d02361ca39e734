/* The timer wheel against the simplest oracle: an array that is searched from end to end. */
#include <string.h>

#include "core/sched/timer.h"
#include "support/test.h"

enum { NOWHERE = -1, HEIR = 0, WHEELS = 2 };

static struct entry {
    struct timer timer;
    int wheel; /* where the oracle has it */
} entries[96];

static struct timer_wheel wheels[WHEELS];
static twill_time now;
static int firing;
static twill_time last_fired;
static twill_time in_order_after[WHEELS]; /* timers that were overdue on arrival are one batch */
static size_t fired;

static void expire(struct timer *timer)
{
    struct entry *entry = container_of(timer, struct entry, timer);
    CHECK_EQ(entry->wheel, firing);
    CHECK_LE(timer->deadline, now);
    const twill_time place = MAX(timer->deadline, in_order_after[firing]);
    CHECK_GE(place, last_fired);
    last_fired = place;
    entry->wheel = NOWHERE;
    fired++;
}

static twill_time first_deadline(int wheel)
{
    twill_time first = TWILL_FOREVER;
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        if (entries[i].wheel == wheel)
            first = MIN(first, entries[i].timer.deadline);
    }
    return first;
}

static void fire(int wheel)
{
    firing = wheel;
    last_fired = 0;
    timer_wheel_fire(&wheels[wheel], now);
    CHECK(first_deadline(wheel) > now);
    /* Or else its worker would never sleep. */
    CHECK(timer_wheel_earliest(&wheels[wheel]) > now);
}

/* Every size is as likely as any other, so that every level is used. */
static twill_time later_by_bits(struct test_rng *rng, unsigned most_bits)
{
    const uint64_t span = test_rng_next(rng) >> (63 - test_rng_below(rng, most_bits));
    return now + (twill_time)MIN(span, (uint64_t)(TWILL_FOREVER - 2 - now));
}

static void arm(struct entry *entry, struct test_rng *rng, unsigned most_bits)
{
    entry->wheel = (int)test_rng_below(rng, WHEELS);
    entry->timer.deadline = later_by_bits(rng, most_bits) + 1;
    entry->timer.expire = expire;
    timer_arm(&wheels[entry->wheel], &entry->timer, now);
}

static void move_to_heir(void)
{
    timer_wheel_move(&wheels[1], &wheels[HEIR]);
    in_order_after[HEIR] = now;
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        if (entries[i].wheel != NOWHERE)
            entries[i].wheel = HEIR;
    }
}

static void take_random_step(struct test_rng *rng, unsigned most_bits)
{
    struct entry *entry = &entries[test_rng_below(rng, COUNT_OF(entries))];
    const int wheel = (int)test_rng_below(rng, WHEELS);
    const unsigned choice = test_rng_below(rng, 100);
    if (choice < 75) {
        timer_disarm(&entry->timer);
        entry->wheel = NOWHERE;
        if (choice < 60)
            arm(entry, rng, most_bits);
    } else if (choice < 90) {
        now = later_by_bits(rng, most_bits - 4);
        fire(wheel);
    } else if (choice < 99 && first_deadline(wheel) - now < (twill_time)1 << (most_bits - 4)) {
        /* One nanosecond early, and then on time. */
        now = MAX(now, first_deadline(wheel) - 1);
        fire(wheel);
        now = later_by_bits(rng, 1);
        fire(wheel);
    } else if (choice == 99) {
        move_to_heir();
    }
}

static void play(struct test_rng *rng)
{
    const unsigned most_bits = 8 + test_rng_below(rng, 56);
    memset(wheels, 0, sizeof wheels);
    now = 0;
    now = later_by_bits(rng, 62);
    for (int wheel = 0; wheel < WHEELS; wheel++) {
        timer_wheel_init(&wheels[wheel]);
        in_order_after[wheel] = 0;
    }
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        entries[i] = (struct entry){.wheel = NOWHERE};
    for (int step = 0; step < 1000; step++) {
        take_random_step(rng, most_bits);
        for (int wheel = 0; wheel < WHEELS; wheel++) {
            const twill_time earliest = timer_wheel_earliest(&wheels[wheel]);
            CHECK_LE(earliest, first_deadline(wheel));
            CHECK_EQ(earliest == TWILL_FOREVER, first_deadline(wheel) == TWILL_FOREVER);
        }
    }
}

static void timers_fire_once_on_time_and_in_order(void)
{
    struct test_rng rng = test_rng_new(0);
    const size_t games = test_scaled(300);
    for (size_t game = 0; game < games; game++)
        play(&rng);
    CHECK_GE(fired, games);
}

int main(void)
{
    const struct test tests[] = {TEST(timers_fire_once_on_time_and_in_order)};
    return RUN_TESTS(tests);
}
