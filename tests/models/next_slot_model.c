/* The run-next slot: an owner that takes its item with no CAS, against thieves. */
#include "base/atomic.h"
#include "model.h"

enum { ITEMS = 2 };

struct item {
    bool is_written;
    unsigned takes;
    bool has_won_cas;
    bool has_lost_cas;
};

/* Unchecked, so that it adds neither steps nor order. */
static __attribute__((no_sanitize_thread, noinline)) bool note_cas(struct item *item, bool won)
{
    item->has_won_cas |= won;
    item->has_lost_cas |= !won;
    return won;
}

/*
 * The checker orders stores as they run, so a CAS that comes after the owner's plain store fails.
 * In C11 it could succeed, unless it happens after that store. So each CAS is watched, and may lose
 * only to another.
 */
#undef cas
#define cas(at, expected, value, order)                                                         \
    __extension__({                                                                             \
        struct item *const wanted_ = *(expected);                                               \
        note_cas(wanted_,                                                                       \
                 atomic_compare_exchange_strong_explicit(at, expected, value, order, RELAXED)); \
    })

#include "lockfree/next_slot.h"

static struct {
    struct next_slot slot;
    struct item items[ITEMS];
} shared;

static void use(struct item *item)
{
    EXPECT(!item || (item->is_written && ++item->takes == 1));
}

static void fill(struct item *item)
{
    item->is_written = true;
    EXPECT(next_slot_try_fill(&shared.slot, item));
}

/* As a wait does, as one does that withdraws, or as a fiber does that ends. */
static void take(void)
{
    enum { RESERVED, WITHDRAWN, UNRESERVED, WAYS };
    const unsigned way = model_choose(WAYS);
    if (way != UNRESERVED) {
        next_slot_reserve(&shared.slot);
        fence_seq_cst();
    }
    if (way == WITHDRAWN)
        next_slot_unreserve(&shared.slot);
    struct item *const item = next_slot_take_reserved(&shared.slot);
    next_slot_unreserve(&shared.slot);
    use(item);
}

static void fill_and_take_each(void)
{
    for (unsigned i = 0; i < ITEMS; i++) {
        fill(&shared.items[i]);
        take();
    }
}

static void steal(void)
{
    use(next_slot_steal(&shared.slot));
}

static void expect_taken_once(const struct item *item)
{
    EXPECT(item->takes == 1);
    EXPECT(item->has_won_cas || !item->has_lost_cas);
}

static void the_owner_or_a_thief_takes_each_item(void)
{
    memset(&shared, 0, sizeof shared);
    RUN_THREADS(fill_and_take_each, steal);
    for (unsigned i = 0; i < ITEMS; i++)
        expect_taken_once(&shared.items[i]);
}

static void a_thief_that_leaves_does_not_hide_another(void)
{
    memset(&shared, 0, sizeof shared);
    fill(&shared.items[0]);
    RUN_THREADS(take, steal, steal);
    expect_taken_once(&shared.items[0]);
}

static void reserve_and_withdraw(void)
{
    next_slot_reserve(&shared.slot);
    fence_seq_cst();
    next_slot_unreserve(&shared.slot);
}

static void steal_until_served(void)
{
    struct item *item;
    while (!(item = next_slot_steal(&shared.slot)))
        model_spin();
    use(item);
}

static void an_item_that_its_owner_leaves_can_be_stolen(void)
{
    memset(&shared, 0, sizeof shared);
    fill(&shared.items[0]);
    RUN_THREADS(reserve_and_withdraw, steal_until_served);
    EXPECT(next_slot_peek(&shared.slot) == NULL);
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(the_owner_or_a_thief_takes_each_item, .threads = 2, .preemptions = 5),
        MODEL(a_thief_that_leaves_does_not_hide_another, .threads = 3, .preemptions = 3),
        MODEL(an_item_that_its_owner_leaves_can_be_stolen, .threads = 2, .preemptions = 5),
    };
    return RUN_MODELS(models);
}
