/*
 * The handle. Every call on one is bracketed by io_hold and io_release, which is how twill_close
 * knows when the descriptor is out of use and its number safe to give up.
 * Most calls also lock one side of it: see io/call.h.
 */
#ifndef TWILL_IO_HANDLE_H
#define TWILL_IO_HANDLE_H

#include <twill/io_ops.h>
#include <twill/locks.h>

#include "base/race.h"
#include "core/sched/observe.h"
#include "core/wait/wait.h"
#include "io/reactor/readiness.h"

enum __attribute__((packed)) io_kind {
    IO_TCP,
    IO_STREAM,   /* any other stream socket */
    IO_DATAGRAM, /* any socket that keeps messages apart */
    IO_PIPE,
    IO_DEVICE, /* a terminal, or whatever else epoll may take */
    IO_FILE,   /* always "ready", and may block all the same */
    IO_CUSTOM, /* made by twill_io_new */
};

/*
 * A file that was opened with try_cache is only read, and a small one has few blocks to free. A
 * socket with CLOSE_HERE has inherited no SO_LINGER.
 */
enum __attribute__((packed)) closing_place {
    CLOSE_ON_HELPER,
    CLOSE_HERE_UNLESS_DELETED,
    CLOSE_HERE
};

enum __attribute__((packed)) last_accept {
    ACCEPT_TOOK_NONE,
    ACCEPT_TOOK_ONE,   /* so it is a listener */
    ACCEPT_FELL_SHORT, /* of descriptors or memory */
};

/* See io/stackless.c. */
enum stackless_use { STACKLESS_FREE, STACKLESS_TAKEN, STACKLESS_PUBLISHING };

/* Most of an idle connection's memory is this and a fiber's descriptor, so fields are narrow. */
struct twill_io {
    ATOMIC(uint32_t) holds; /* calls under way, and one for the owner */
    int fd;
    struct readiness *readiness; /* a layer shares that of the handle below */
    twill_mutex locks[SIDES];
    enum io_kind kind;
    ATOMIC(bool) is_aborted;
    /* Adopted, or seen through twill_io_fd: others may copy the descriptor, and set its mode. */
    ATOMIC(bool) is_shared;
    bool never_waits; /* in any mode, as /dev/null */
    /* A file's: see io/file_call.c. */
    ATOMIC(bool) lacks_nowait;
    ATOMIC(bool) was_direct;
    ATOMIC(uint8_t) reads_before_flag_check;
    union {
        enum last_accept last_accept; /* the reader's */
        ATOMIC(bool) has_shared_lock; /* see io/file/lock.c */
    };

    int16_t write_error;     /* the writer's: what cut the last write short */
    ATOMIC(int16_t) failure; /* what ended the connection, or 0: see io/connection.h */

    /* The reader's: what has been taken from the kernel and not yet delivered. */
    ATOMIC(uint32_t) staged; /* bytes in `staging` */
    union {
        int staging[2]; /* twill_transfer's pipe, or -1 */
        struct {
            int no_pipe;      /* a file never has one */
            int version_hash; /* a file's, or -1: see io/warm_files.h */
        };
    };
    ATOMIC(int) accepted_fd; /* an accepted connection, or -1 */

    union {
        uint32_t interrupted_writer;          /* see writer_tag in read_write.c */
        ATOMIC(uint8_t) writes_for_sync_lane; /* a file's: see io/file_call.c */
    };
    ATOMIC(uint16_t) detached_writers; /* unfinished writes that a pause took the lock from */
    ATOMIC(uint8_t) stackless;         /* an enum stackless_use; layers use the lowest one's */
    enum closing_place closing;
    /* To its memory: the owner's, a layer's, a stream's, and those of waiters with no hold. */
    ATOMIC(uint32_t) references;
    struct twill_fiber *closer;
    struct timer stackless_timeout;
};

static_assert(sizeof(struct twill_io) <= 120, "with the allocator's own word, it takes 128 bytes");

/* Owns fd on success. Returns 0 or -ENOMEM. */
int io_new(twill_io **out, int fd, enum io_kind kind);
/* twill_io_adopt, for a descriptor that twill has opened with O_NONBLOCK. `status` may be NULL. */
int io_adopt_own(twill_io **out, int fd, struct stat *status);
void io_init(twill_io *io, int fd, enum io_kind kind, struct readiness *readiness);
void io_drop_staging(twill_io *io);
/* After a read of 0, which a FIFO also gives when it has yet to have a writer. */
bool io_pipe_has_ended(const twill_io *io);

static inline bool io_is_socket(const twill_io *io)
{
    return io->kind <= IO_DATAGRAM;
}

/* Relaxed, as the program itself must order a call after the change of mode that it is to see. */
static inline bool io_is_shared(const twill_io *io)
{
    return load_relaxed(&io->is_shared);
}

static inline bool io_is_aborted(const twill_io *io)
{
    /* Pairs with twill_io_abort: a call that fails sees what the aborter did first. */
    if (likely(!load_acquire(&io->is_aborted)))
        return false;
    race_acquire(&io->is_aborted);
    return true;
}

/* False once a close has seen the last call out. Only a reference keeps a handle that long. */
static inline bool io_hold(twill_io *io)
{
    uint32_t holds = load_relaxed(&io->holds);
    while (likely(holds > 0) && unlikely(!cas(&io->holds, &holds, holds + 1, RELAXED))) {
    }
    return holds > 0;
}

/* The handle may be gone afterwards. */
static inline void io_release(twill_io *io)
{
    race_release(io);
    /* Pairs with await_calls: the closer sees what the calls did, and the last call the closer. */
    if (unlikely(fetch_sub(&io->holds, 1, ACQ_REL) == 1) && wait_claim(io->closer))
        wait_resume(io->closer);
}

/* A reference keeps the memory, but unlike a hold it does not keep the descriptor open. */
void io_ref(twill_io *io);
void io_unref(twill_io *io);

#endif
