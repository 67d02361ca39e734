/* Fibers that wait with no stack: each byte is echoed once, and each function is called once. */
#include <unistd.h>

#include "activity.h"

enum { MOST_BYTES = 6 };

struct echo {
    twill_io *io;
    int64_t patience; /* of each wait, or 0 for no limit */
    int calls_owed;
};

static int wait_for_byte(void *arg);

static int answer(void *arg, int status)
{
    struct echo *const echo = arg;
    CHECK_EQ(echo->calls_owed--, 1);
    char byte;
    const ssize_t count = status ? status : twill_read(echo->io, &byte, 1, TWILL_NOWAIT);
    if (count == 1) {
        twill_shield();
        const ssize_t written = twill_write(echo->io, &byte, 1, TWILL_FOREVER);
        CHECK(written == 1 || written == -EBADF);
    } else if (count != -ETIMEDOUT && count != -EINTR) {
        return (int)count;
    }
    return wait_for_byte(echo);
}

static int wait_for_byte(void *arg)
{
    struct echo *const echo = arg;
    const twill_time deadline = echo->patience ? twill_after(echo->patience) : TWILL_FOREVER;
    CHECK_OK(twill_continue_when_readable(echo->io, answer, echo, deadline));
    echo->calls_owed++;
    return 0;
}

static void talk(struct actor *actor, twill_io *io, twill_fiber *server)
{
    twill_shield();
    for (char sent = (char)actor_below(actor, MOST_BYTES); sent > 0; sent--) {
        char heard;
        actor_dawdle(actor);
        if (actor_one_in(actor, 3))
            twill_interrupt(server);
        CHECK_EQ(twill_write(io, &sent, 1, TWILL_FOREVER), 1);
        CHECK_OK(twill_await_input(io, TWILL_FOREVER));
        CHECK_EQ(twill_read(io, &heard, 1, TWILL_FOREVER), 1);
        CHECK_EQ(heard, sent);
    }
    twill_unshield();
}

static void serve_with_no_stack(struct actor *actor, void *state)
{
    (void)state;
    int fds[2];
    twill_io *client;
    struct echo echo = {0};
    if (actor_one_in(actor, 2))
        echo.patience = 20 * TWILL_US + actor_below(actor, 100 * TWILL_US);
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds));
    CHECK_OK(twill_io_adopt(&client, fds[0]));
    CHECK_OK(twill_io_adopt(&echo.io, fds[1]));
    twill_fiber *const server = actor_spawn_anywhere(actor, wait_for_byte, &echo);
    talk(actor, client, server);

    const int endings[] = {0, -ECANCELED, -EBADF};
    const int ending = endings[actor_below(actor, COUNT_OF(endings))];
    if (ending == -ECANCELED)
        twill_cancel(server);
    else if (ending == -EBADF)
        twill_io_abort(echo.io);
    else
        CHECK_OK(shutdown(fds[0], SHUT_WR));
    const int result = actor_join(actor, server);
    /* A joiner that is cancelled passes that on. */
    CHECK(result == ending || (result == -ECANCELED && actor->weather == CREW_STORM));
    CHECK_EQ(echo.calls_owed, 0);
    CHECK_OK(twill_close(echo.io));
    CHECK_OK(twill_close(client));
    actor->progress += 8;
}

const struct activity idle_activity = {"idle", 1, false, NULL, serve_with_no_stack, NULL};
