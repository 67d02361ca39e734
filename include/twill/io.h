/*
 * One handle for sockets, pipes, terminals, files and TLS.
 *
 * Any fiber or thread may use a handle. Several may read or accept at once, and writes do not
 * interleave. No call raises SIGPIPE, and every descriptor that twill makes is close-on-exec.
 * Besides the errors named here, each call passes on those of the system call behind it. But
 * -ETIMEDOUT means only the caller's deadline: a connection that the kernel has given up on gives
 * -ECONNABORTED from then on. A TCP connection that died, or was reset, never reads as a clean end.
 */
#ifndef TWILL_IO_H
#define TWILL_IO_H

#include <sys/uio.h>

#include <twill/base.h>
#include <twill/runtime.h>
#include <twill/select.h>
#include <twill/time.h>

TWILL_BEGIN_DECLS

/**
 * Makes a handle that owns fd, which may be in blocking mode. Its flags stay as they are, so
 * nothing changes for others who have a copy of it.
 *
 * Returns 0, or -EBADF or -ENOMEM with fd still the caller's.
 */
TWILL_API int twill_io_adopt(twill_io **out, int fd);

/**
 * Returns the descriptor, for calls such as setsockopt; it still belongs to the handle. A handle
 * built on another gives that one's, and a handle with none gives -ENOTSUP.
 */
TWILL_API int twill_io_fd(const twill_io *io);

/** Makes current and later calls give -EBADF, and frees nothing. It stops another fiber's use. */
TWILL_API void twill_io_abort(twill_io *io);

/**
 * Aborts, lets waiting calls leave, and always frees. It never waits for the peer, though a layer
 * may: see <twill/tls.h>. NULL is allowed.
 *
 * Returns 0, the error of close(2), or a layer's error if written bytes may be lost.
 */
TWILL_API int twill_close(twill_io *io);

/** Reads at least one byte and at most n. Returns the count, which is 0 at the end or if n is. */
TWILL_API ssize_t twill_read(twill_io *io, void *buf, size_t n, twill_time deadline);

/**
 * Waits for as long as a read is sure to, and takes nothing, so the caller needs no buffer yet.
 * Returns 0, or an error that stands for the read's. The read may still have to wait: this returns
 * at once unless io is a stream socket, or a layer such as TLS that supports it.
 */
TWILL_API int twill_await_input(twill_io *io, twill_time deadline);

/**
 * Writes all n bytes. A short count means that a deadline, cancellation, interrupt or error came
 * part-way; the last three are then reported by the next write. On a file it stops where write(2)
 * does, as when the disk is full, and the next write starts afresh.
 */
TWILL_API ssize_t twill_write(twill_io *io, const void *buf, size_t n, twill_time deadline);

/** twill_read into up to IOV_MAX buffers, any of which may be empty. */
TWILL_API ssize_t twill_readv(twill_io *io, const struct iovec *v, int n, twill_time deadline);

/** twill_write from up to IOV_MAX buffers, any of which may be empty. */
TWILL_API ssize_t twill_writev(twill_io *io, const struct iovec *v, int n, twill_time deadline);

/**
 * Moves at least one byte and at most n from one handle to another inside the kernel, with splice
 * or sendfile. Returns the count that reached `to`, or 0 at the end of `from` or if n is. Bytes
 * that did not reach it stay in `from`, for the next read or transfer.
 *
 * It gives -ENOTSUP, having moved nothing, unless `from` is a stream socket, a pipe or a file and
 * `to` is a stream socket or a pipe. Use twill_read and twill_write then.
 */
TWILL_API ssize_t twill_transfer(twill_io *to, twill_io *from, size_t n, twill_time deadline);

/**
 * twill_transfer from an offset in a file, leaving its position alone. What is in the page cache is
 * sent on the spot, and the rest by a helper thread. It gives -ENOTSUP, having moved nothing,
 * unless `file` is a file and `to` is a stream socket or a pipe.
 */
TWILL_API ssize_t twill_sendfile(twill_io *to, twill_io *file, off_t at, size_t n,
                                 twill_time deadline);

/**
 * Opens a path as open(2) does, on a helper thread. It does not wait for a FIFO's other end: a read
 * waits for a writer, and opening to write gives -ENXIO if there is no reader. With O_CREAT or
 * O_TRUNC, an open that has begun runs to its end.
 */
TWILL_API int twill_open(twill_io **out, const char *path, int flags, mode_t mode,
                         twill_time deadline);

struct stat;

/** How to open a file. Write TWILL_OPEN_OPTIONS(.beneath = "uploads"). */
typedef struct twill_open_options {
    size_t size;
    const char *beneath; /* a folder that the path starts from, and stays in; default none */
    struct stat *status; /* if not NULL, gets what fstat(2) says of the opened file */
    mode_t mode;         /* for a new file */
    unsigned try_cache;  /* nonzero: to read a file whose name is cached, use no helper thread */
} twill_open_options;
#define TWILL_OPEN_OPTIONS(...) TWILL_MAKE_OPTIONS(twill_open_options, __VA_ARGS__)

/**
 * twill_open with options. With `beneath`, it gives -EXDEV for a path that is absolute, or that
 * leads out of the folder by ".." or a symbolic link, and -EINVAL for O_CREAT or O_NOFOLLOW.
 */
TWILL_API int twill_open_with(twill_io **out, const char *path, int flags,
                              const twill_open_options *options, twill_time deadline);

/** twill_read at an offset, leaving the file's position alone; -ESPIPE if io cannot seek. */
TWILL_API ssize_t twill_pread(twill_io *io, void *buf, size_t n, off_t at, twill_time deadline);

/** twill_write at an offset, leaving the file's position alone; -ESPIPE if io cannot seek. */
TWILL_API ssize_t twill_pwrite(twill_io *io, const void *buf, size_t n, off_t at,
                               twill_time deadline);

/** Waits until a file's data is on its device; -EINVAL if io is not a file. */
TWILL_API int twill_fsync(twill_io *io, twill_time deadline);

/**
 * poll(2) for descriptors that another library owns; it keeps no state between calls. Returns a
 * positive count or an error, never 0.
 */
TWILL_API int twill_poll(struct pollfd *fds, nfds_t n, twill_time deadline);

/**
 * Returns the backend that rt got: TWILL_BACKEND_EPOLL or TWILL_BACKEND_URING. If `why` is not
 * NULL, *why becomes a line that says what it serves and why it was chosen, valid as long as rt.
 */
TWILL_API int twill_runtime_backend(const twill_runtime *rt, const char **why);

TWILL_END_DECLS

#endif
