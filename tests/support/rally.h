/* Two fibers that wait in different places, which a channel returns to in a way of its own. */
#ifndef TWILL_TESTS_RALLY_H
#define TWILL_TESTS_RALLY_H

#include "support/test.h"

struct rally {
    twill_chan *out;
    twill_chan *back;
};

static inline int return_each_ball(void *arg)
{
    const struct rally *const rally = arg;
    errno = EDOM;
    uint64_t ball;
    for (uint64_t expected = 0; twill_chan_recv(rally->out, &ball, TWILL_FOREVER) == 0;
         expected += 2) {
        CHECK_EQ(ball++, expected);
        CHECK_EQ(errno, EDOM);
        CHECK_OK(twill_chan_send(rally->back, &ball, TWILL_FOREVER));
    }
    return 0;
}

static inline void a_rally_keeps_each_players_count_and_errno(void)
{
    struct rally rally = {must_make_chan(sizeof(uint64_t), 1), must_make_chan(sizeof(uint64_t), 1)};
    twill_fiber *const partner = must_spawn(return_each_ball, &rally);
    const uint64_t strokes = 2 * test_scaled(20000);
    errno = EXDEV;
    for (uint64_t ball = 0, expected = 1; ball < strokes; expected += 2) {
        CHECK_OK(twill_chan_send(rally.out, &ball, TWILL_FOREVER));
        CHECK_OK(twill_chan_recv(rally.back, &ball, TWILL_FOREVER));
        CHECK_EQ(ball++, expected);
        CHECK_EQ(errno, EXDEV);
    }
    CHECK_OK(twill_chan_close(rally.out));
    CHECK_OK(must_join(partner));
    twill_chan_free(rally.out);
    twill_chan_free(rally.back);
}

#endif
