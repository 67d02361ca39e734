/* What the tests of gdb and of traces look at: subject stop|chat|flood|exit|stall. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <twill.h>

#define ODD_NAME "say \"hi\"\\\n\x1b\xff\xc3\xa9"

static twill_chan *line;
static twill_mutex gate;

static int await_number(int secret)
{
    int number = secret;
    return twill_chan_recv(line, &number, TWILL_FOREVER);
}

static int listen_until_closed(void *unused)
{
    while (await_number(4242) == 0) {
    }
    return unused != NULL;
}

static int queue_at_gate(void *unused)
{
    (void)unused;
    return twill_mutex_lock_until(&gate, TWILL_FOREVER);
}

static int accept_one(void *unused)
{
    (void)unused;
    twill_io *listener;
    twill_io *client;
    if (twill_listen(&listener, "127.0.0.1:0") != 0)
        abort();
    (void)twill_accept(listener, &client, TWILL_FOREVER);
    return twill_close(listener);
}

static int doze_alone(void *ready)
{
    twill_sem_release(ready, 1);
    return twill_sleep_until(TWILL_FOREVER) != -ECANCELED;
}

static void stop_here(void)
{
    static twill_sem ready;
    if (twill_spawn_with(NULL, doze_alone, &ready, TWILL_FIBER_OPTIONS(.own_thread = 1)) != 0 ||
        twill_sem_acquire(&ready, 1, TWILL_FOREVER) != 0)
        abort();
    twill_stats stats = {.size = sizeof stats};
    twill_mutex_lock(&gate);
    if (twill_spawn(NULL, queue_at_gate, NULL) != 0 || twill_spawn(NULL, accept_one, NULL) != 0)
        abort();
    while (twill_runtime_stats(twill_runtime_self(), &stats) == 0 && stats.fibers_waiting < 3)
        (void)twill_yield();
    (void)raise(SIGTRAP);
}

/* Once the stall has been reported, lets the fiber out of its read. */
static void end_stall(const char *text, void *fd)
{
    (void)puts(text);
    if (write(*(const int *)fd, "", 1) != 1)
        abort();
}

static int block_the_worker(void)
{
    static int ends[2];
    char byte;
    if (pipe(ends) != 0)
        return 1;
    twill_set_log_hook(end_stall, &ends[1]);
    return read(ends[0], &byte, 1) != 1;
}

static int run(void *mode)
{
    twill_fiber *listener;
    if (strcmp(mode, "stall") == 0)
        return block_the_worker();
    if (twill_spawn_with(&listener, listen_until_closed, NULL,
                         TWILL_FIBER_OPTIONS(.name = ODD_NAME)))
        return 1;
    if (strcmp(mode, "stop") == 0)
        stop_here();
    const int rounds = strcmp(mode, "flood") == 0 ? 100000 : 100;
    for (int n = 0; n < rounds; n++)
        (void)twill_chan_send(line, &n, TWILL_FOREVER);
    (void)twill_sleep(TWILL_MS);
    if (strcmp(mode, "exit") == 0)
        exit(0);
    (void)twill_chan_close(line);
    return twill_join(listener, NULL, TWILL_FOREVER);
}

int main(int argc, char **argv)
{
    if (argc != 2 || twill_chan_new(&line, sizeof(int), 0) != 0)
        return 2;
    const int64_t stall_after = strcmp(argv[1], "stall") == 0 ? 50 * TWILL_MS : 0;
    const int result =
        twill_run(run, argv[1], TWILL_OPTIONS(.workers = 2, .stall_after = stall_after));
    twill_chan_free(line);
    return result;
}
