/* The inbox, alone and as the list through which other threads free a slab's descriptors. */
#include "lockfree/inbox.h"

#include "fiber/slab.h"
#include "model.h"

enum { NODES = 3 };

struct message {
    struct inbox_node node;
    bool is_written;
    bool is_read;
};

static struct {
    struct inbox inbox;
    struct message messages[NODES];
    struct slab *slab;
    struct twill_fiber *fibers[NODES];
} shared;

static void push(unsigned index)
{
    shared.messages[index].is_written = true;
    EXPECT(inbox_push(&shared.inbox, &shared.messages[index].node));
}

static void push_first_two(void)
{
    push(0);
    push(1);
}

static void push_last(void)
{
    push(2);
}

static void take(void)
{
    for (struct inbox_node *node = inbox_take_in_order(&shared.inbox); node; node = node->next) {
        struct message *const message = container_of(node, struct message, node);
        EXPECT(message->is_written && !message->is_read);
        EXPECT(message != &shared.messages[1] || shared.messages[0].is_read);
        message->is_read = true;
    }
}

static void take_twice(void)
{
    take();
    take();
}

static void every_node_is_taken_once_and_in_order(void)
{
    memset(&shared, 0, sizeof shared);
    RUN_THREADS(push_first_two, push_last, take_twice);
    take();
    for (unsigned i = 0; i < NODES; i++)
        EXPECT(shared.messages[i].is_read);
}

/* The first of a chunk's descriptors is the one whose free also tidies up for the owner. */
static void begin_with_two_descriptors(void)
{
    shared.slab = slab_new();
    shared.fibers[0] = slab_alloc(shared.slab);
    shared.fibers[1] = slab_alloc(shared.slab);
}

static void use_and_free_remotely(struct twill_fiber *fiber)
{
    fiber->result = 1;
    slab_free_remote(fiber);
}

static void free_first(void)
{
    use_and_free_remotely(shared.fibers[0]);
}

static void free_second(void)
{
    use_and_free_remotely(shared.fibers[1]);
}

static void reuse_and_abandon(void)
{
    spin_lock(&shared.slab->owner_lock);
    slab_collect(shared.slab);
    struct twill_fiber *const fiber = slab_alloc(shared.slab);
    fiber->result = 0;
    slab_free(shared.slab, fiber);
    spin_unlock(&shared.slab->owner_lock);
    slab_abandon(shared.slab);
}

static void a_slab_goes_with_its_last_descriptor(void)
{
    begin_with_two_descriptors();
    RUN_THREADS(free_first, free_second, reuse_and_abandon);
    EXPECT(model_live_blocks() == 0);
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(every_node_is_taken_once_and_in_order, .threads = 3, .preemptions = 5),
        MODEL(a_slab_goes_with_its_last_descriptor, .threads = 3, .preemptions = 3),
    };
    return RUN_MODELS(models);
}
