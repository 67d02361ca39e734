/* What the models of I/O share. */
#ifndef TWILL_TESTS_MODEL_SOCKETS_H
#define TWILL_TESTS_MODEL_SOCKETS_H

#include <twill/io.h>

#include "base/memory.h"
#include "io/call.h"
#include "model.h"
#include "stand_ins/kernel.h"

/* So a read of one byte is short, and shows that the socket is drained. */
enum { BUFFER_SIZE = 2 };

/* In place of readiness_of's, which is in memory that the checker neither watches nor resets. */
static struct readiness record;

static inline void reset_record(void)
{
    memset(&record, 0, sizeof record);
    readiness_renew(&record);
}

static inline twill_io *new_handle(void)
{
    twill_io *const io = memory_lines(sizeof *io);
    io_init(io, MODEL_SOCKET, IO_TCP, &record);
    return io;
}

static inline void expect_no_waiters(void)
{
    EXPECT(list_is_empty(&record.waiters) && !record.stackless);
}

#endif
