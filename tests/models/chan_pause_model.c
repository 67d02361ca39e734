/* Two runtimes receive from one channel, and one of them is paused at any point of a send. */
#include <twill/select.h>

#include "runtimes.h"

static twill_chan *chan;

/* These return how many items they took. */
static int receive_one(void *arg)
{
    (void)arg;
    return twill_chan_recv(chan, &(uint64_t){0}, TWILL_FOREVER) == 0;
}

static int receive_a_batch(void *arg)
{
    (void)arg;
    return twill_chan_recv_many(chan, (uint64_t[2]){0}, 2, TWILL_FOREVER) == 1;
}

static int select_one(void *arg)
{
    (void)arg;
    twill_case only = {.chan = chan, .op = TWILL_RECV, .item = &(uint64_t){0}};
    return twill_select(&only, 1, TWILL_FOREVER) == 0 && only.result == 0;
}

static void send_one(void)
{
    EXPECT(twill_chan_send(chan, &(uint64_t){1}, TWILL_FOREVER) == 0);
}

static void no_item_waits_for_a_paused_receiver(void)
{
    static const twill_fn receivers[] = {receive_one, receive_a_batch, select_one};
    EXPECT(twill_chan_new(&chan, sizeof(uint64_t), model_choose(2)) == 0);
    start_runtime(1, 1);
    twill_runtime *const other = runtime;
    twill_fiber *const heir = spawn(receive_one, NULL);
    nap_up_to(3);
    start_runtime(1, 1);
    twill_fiber *const paused = spawn(receivers[model_choose(ARRAY_LENGTH(receivers))], NULL);
    nap_up_to(3);

    const bool sends_first = model_choose(2);
    if (sends_first)
        send_one();
    EXPECT(twill_runtime_pause(runtime, TWILL_FOREVER) == 0);
    if (!sends_first)
        send_one();
    const bool is_for_the_heir = !sends_first || twill_chan_length(chan) > 0;
    if (is_for_the_heir)
        EXPECT(join(heir) == 1);
    EXPECT(twill_runtime_resume(runtime) == 0);

    EXPECT(twill_chan_close(chan) == 0);
    EXPECT(join(paused) + (is_for_the_heir ? 1 : join(heir)) == 1);
    twill_chan_free(chan);
    EXPECT(twill_runtime_free(other) == 0);
    end_runtime();
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(no_item_waits_for_a_paused_receiver, .threads = 3, .runs = 5000),
    };
    return RUN_MODELS(models);
}
