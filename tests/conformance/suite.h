/*
 * What <twill/io.h> promises of every stream handle. A program lists kinds of stream, and each
 * check runs on each kind that has what it needs, as a test named KIND/CHECK/WORKERS.
 */
#ifndef TWILL_TESTS_CONFORMANCE_SUITE_H
#define TWILL_TESTS_CONFORMANCE_SUITE_H

#include "support/dialogue.h"

enum trait {
    HAS_END = 1,      /* each end finds out when the other is closed */
    IS_DUPLEX = 2,    /* bytes go both ways */
    CAN_SHUT = 4,     /* twill_shutdown works */
    ENDS_IN_EIO = 8,  /* as a terminal does */
    CLOSE_WAITS = 16, /* for the peer to get the bytes, and fails if it does not */
    IS_SIMULATED = 32,
    LIKE_A_SOCKET = HAS_END | IS_DUPLEX | CAN_SHUT,
};

/* A check sets an end that it closes to NULL. */
struct stream {
    twill_io *writer;
    twill_io *reader;
    unsigned traits;
};

struct kind {
    const char *name;
    struct stream (*open)(void); /* with no handles if the host has no such thing */
    unsigned traits;
};

enum { ON_A_THREAD = 0 };

struct check {
    const char *name;
    void (*body)(struct stream *);
    unsigned workers; /* or ON_A_THREAD; a simulation runs only the rows with 1 */
    unsigned needs;
};

#define ROW(fn, workers, needs)              \
    {                                        \
#fn "/" #workers, fn, workers, needs \
    }

/* Each ends with an empty row. */
extern const struct check data_checks[];
extern const struct check wait_checks[];
extern const struct check end_checks[];

/* Returns the program's exit status. */
int suite_run(const struct kind *kinds, size_t count);

/* The sequence of support/dialogue.h, and more of it than any kind holds unread. */
enum { MORE_THAN_FITS = 1 << 20 };
extern char sequence[MORE_THAN_FITS];

/* Writes the sequence until there is no room, and returns how much was counted. */
size_t fill(twill_io *io);

/* Reads the sequence from one offset up to another. */
void expect_sequence(twill_io *io, size_t from, size_t to);

void expect_nothing(twill_io *io);
void expect_end(const struct stream *stream);
void close_end(twill_io **end);

/* With one worker, starts a fiber and lets it run until it waits. */
twill_fiber *start_waiter(const struct stream *stream, twill_fn fn, void *arg);

/* Bodies for fibers. Each returns what its call does. */
int read_a_byte(void *io);
int write_the_sequence(void *io);

#endif
