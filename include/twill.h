/*
 * twill: fibers, channels, locks and I/O for C on Linux.
 *
 * Rules that hold for every call:
 *  - Failure is a negative errno value; errno itself is left alone.
 *  - A call that can wait takes an absolute deadline last, and gives -ETIMEDOUT when it passes.
 *    If it can complete at once it does, however late it is.
 *  - A cancelled fiber gets -ECANCELED from sleep, yield and every call with a deadline: on entry,
 *    or while waiting. An interrupt gives one -EINTR from a call that has to wait. Neither touches
 *    a TWILL_NOWAIT call, a shielded fiber, or a wait marked "guards a lifetime".
 *  - Completion wins: a call that reports failure has moved no item, byte, permit or accepted
 *    connection, and a call that moved one reports it. A file operation that the system has begun
 *    runs to its end.
 *  - If spawn, scope_spawn or post returns 0, fn runs exactly once, even if it is cancelled first.
 *    Otherwise it never runs. The one exception is a cancelled fiber for which no stack can be
 *    mapped: see twill_spawn.
 *  - Fibers switch only inside calls that can wait: never in spawn, unlock, signal, release, done,
 *    cancel or a TWILL_NOWAIT call.
 *  - Everything also works on a plain thread, which then blocks, unless marked "fiber only"
 *    (-EPERM elsewhere). Objects may be shared between runtimes, and fiber and I/O handles outlive
 *    theirs.
 *  - An object may be freed once no call on it is waiting or yet to start, even while the call
 *    that released its last user (a send, recv, close, unlock, signal, release or done) is still
 *    returning.
 *  - Options start with their own size, so they can grow. A zero field, or a NULL options pointer,
 *    means the default.
 *  - Bad arguments give -EINVAL. Misuse that cannot be returned stops the process with a message.
 */
#ifndef TWILL_H
#define TWILL_H

#include <twill/base.h>
#include <twill/blocking.h>
#include <twill/broadcast.h>
#include <twill/chan.h>
#include <twill/deadline.h>
#include <twill/debug.h>
#include <twill/fiber.h>
#include <twill/file.h>
#include <twill/hosts.h>
#include <twill/io.h>
#include <twill/io_ops.h>
#include <twill/locks.h>
#include <twill/net.h>
#include <twill/parallel.h>
#include <twill/process.h>
#include <twill/runtime.h>
#include <twill/scope.h>
#include <twill/select.h>
#include <twill/sim_disk.h>
#include <twill/sim_network.h>
#include <twill/simulate.h>
#include <twill/stackless.h>
#include <twill/stream.h>
#include <twill/time.h>
#include <twill/version.h>

#endif
