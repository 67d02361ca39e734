/* A descriptor under test, and all that its other end can do. Each act is complete on return. */
#ifndef TWILL_TESTS_DIFFERENTIAL_LIBC_PEER_H
#define TWILL_TESTS_DIFFERENTIAL_LIBC_PEER_H

#include "calls.h"

/* The sockets come first. */
enum kind {
    KIND_UNIX_STREAM,
    KIND_UNIX_SEQPACKET,
    KIND_UNIX_DATAGRAM,
    KIND_TCP,
    KIND_UDP,
    KIND_PIPE,
    KIND_FIFO,
    KIND_TERMINAL,
    KIND_COUNTER,
    KIND_FILE
};

/* How a link is ended under a reader or a writer. */
enum ending { END_BY_CLOSE, END_BY_RESET, END_BY_PEERS_SHUTDOWN, END_BY_OWN_SHUTDOWN, ENDINGS };

struct link {
    enum kind kind;
    int fd;
    int peer; /* -1 once it is closed */
    bool reads;
    bool writes;
    bool has_ended;
    struct address peers_address;
    size_t drained; /* bytes in `link_sink` */
    uint32_t shape; /* a digest of their control data, and of their division into messages */
};

extern unsigned char link_source[BATCH * MOST_BYTES];
extern unsigned char link_sink[BATCH * MOST_BYTES];

static inline bool is_socket(enum kind kind)
{
    return kind <= KIND_UDP;
}

static inline bool is_unix(enum kind kind)
{
    return kind <= KIND_UNIX_DATAGRAM;
}

static inline bool has_messages(enum kind kind)
{
    return kind == KIND_UNIX_SEQPACKET || kind == KIND_UNIX_DATAGRAM || kind == KIND_UDP;
}

/* Whether it holds the same amount in every run. */
static inline bool has_exact_capacity(enum kind kind)
{
    return kind != KIND_TCP && kind != KIND_TERMINAL;
}

/* `variety` chooses which end of a pipe is tested, and whether a file is synchronous. */
struct link link_open(enum kind kind, bool variety);
void link_close(struct link *link);

/* The peer writes. */
void link_feed(struct link *link, size_t size, bool sends_descriptor);

/* Leaves no room for a write, if that can be done exactly. Returns how many bytes it took. */
size_t link_fill(struct link *link);

/* The peer reads all that there is. */
void link_drain(struct link *link);

void link_end(struct link *link, enum ending ending, bool under_writer);

/* Notes and takes whatever the tested end still has: bytes, an end or an error. */
void link_take_rest(struct link *link);

#endif
