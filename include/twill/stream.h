/*
 * Buffered reading and writing over any twill_io.
 *
 * One fiber may read a stream while another writes to it. A call that fails has neither taken a
 * byte from the stream nor given it one, so after a timeout it can simply be made again. Besides
 * the errors named here, each call gives -ENOMEM and those of twill_read or twill_write.
 */
#ifndef TWILL_STREAM_H
#define TWILL_STREAM_H

#include <stdarg.h>

#include <twill/io.h>

TWILL_BEGIN_DECLS

typedef struct twill_stream twill_stream;

/**
 * Makes a stream over io, which stays the caller's. Each direction has a buffer of 16 KiB only
 * while it holds bytes, which grows while one call needs more.
 *
 * Returns 0, -EINVAL or -ENOMEM.
 */
TWILL_API int twill_stream_new(twill_stream **out, twill_io *io);

/** Frees a stream and what it holds: it neither flushes nor closes the handle. NULL is ignored. */
TWILL_API void twill_stream_free(twill_stream *stream);

/** Reads at least one byte and at most n. Returns the count, which is 0 at the end or if n is. */
TWILL_API ssize_t twill_stream_read(twill_stream *stream, void *buf, size_t n, twill_time deadline);

/** Reads n bytes, all or none. Returns 0, or -ENODATA if the end comes first. */
TWILL_API int twill_stream_read_exactly(twill_stream *stream, void *buf, size_t n,
                                        twill_time deadline);

/** The longest delimiter that twill_stream_read_until takes. */
#define TWILL_MAX_DELIMITER 128

/**
 * Reads through the next delimiter, or to the end if there is none, and returns the length with the
 * delimiter. *data points into the stream, and is valid until the next read, peek or copy from it.
 *
 * It fails with -ENODATA at the end, and with -EMSGSIZE as soon as more than `limit` bytes are
 * known to come before the delimiter.
 */
TWILL_API ssize_t twill_stream_read_until(twill_stream *stream, const char **data,
                                          const void *delimiter, size_t delimiter_size,
                                          size_t limit, twill_time deadline);

/**
 * Reads a line that ends with LF, with CRLF or with the stream, and returns its length, which may
 * be 0. *line is the text with a NUL in place of its ending. The caller may change it, and it is
 * valid until the next read, peek or copy from the stream. All other bytes are passed as they came.
 *
 * It fails with -ENODATA at the end, and with -EMSGSIZE as soon as the line, without its ending, is
 * known to be longer than `limit`.
 */
TWILL_API ssize_t twill_stream_read_line(twill_stream *stream, char **line, size_t limit,
                                         twill_time deadline);

/**
 * Waits until the stream holds at least n bytes, and returns how many it holds, taking none. *data
 * is valid until the next read, peek or copy from the stream. With n == 0 it never waits.
 *
 * It fails with -ENODATA if the end comes first.
 */
TWILL_API ssize_t twill_stream_peek(twill_stream *stream, const char **data, size_t n,
                                    twill_time deadline);

/** Drops n of the bytes that twill_stream_peek showed. Returns 0, or -EINVAL if there are fewer. */
TWILL_API int twill_stream_skip(twill_stream *stream, size_t n);

/**
 * Takes n bytes, all or none, and returns 0 once they are written or buffered. It waits only when
 * they do not fit in the buffer.
 */
TWILL_API int twill_stream_write(twill_stream *stream, const void *buf, size_t n,
                                 twill_time deadline);

/** twill_stream_write of text formatted as by printf; -EINVAL if printf would fail. */
TWILL_API int twill_stream_printf(twill_stream *stream, twill_time deadline, const char *format,
                                  ...) __attribute__((format(printf, 3, 4)));

/** twill_stream_printf with a va_list. */
TWILL_API int twill_stream_vprintf(twill_stream *stream, twill_time deadline, const char *format,
                                   va_list arguments) __attribute__((format(printf, 3, 0)));

/** Writes out the buffer. If it fails, what it has not written stays there. */
TWILL_API int twill_stream_flush(twill_stream *stream, twill_time deadline);

/**
 * Flushes `to`, then moves at least one byte and at most n to its handle, with splice or sendfile
 * where the two handles allow it. Returns the count, which is 0 at the end of `from` or if n is.
 * Bytes that were not written stay in `from`.
 */
TWILL_API ssize_t twill_stream_copy(twill_stream *to, twill_stream *from, size_t n,
                                    twill_time deadline);

TWILL_END_DECLS

#endif
