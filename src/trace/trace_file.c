#include "trace/trace_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/uio.h>
#include <unistd.h>

#include <twill/base.h>
#include <twill/version.h>

#include "base/log.h"

/* About what a trace viewer can open. */
#define SIZE_LIMIT ((off_t)256 * 1024 * 1024)
#define OPENING "[{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":0,\"args\":{\"name\":\"twill\"}}"
#define CLOSING "\n]\n"
#define FULL_NOTE                                                                                \
    ",\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":1,\"args\":{\"name\":\"events dropped: " \
    "the file is full\"}}"

static struct {
    bool tried;
    bool is_open;
    bool is_full;
    int fd;
    off_t end; /* where the closing bracket is */
} file;

static bool write_at_end(const char *bytes, size_t length)
{
    const struct iovec parts[] = {{(void *)(uintptr_t)bytes, length},
                                  {(void *)(uintptr_t)CLOSING, sizeof CLOSING - 1}};
    if (pwritev(file.fd, parts, 2, file.end) != (ssize_t)(length + parts[1].iov_len))
        return false;
    file.end += (off_t)length;
    return true;
}

static int open_locked(const char *path)
{
    file.fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
    if (file.fd < 0)
        return -errno;
    errno = ENOSPC;
    file.is_open = flock(file.fd, LOCK_EX | LOCK_NB) == 0 && ftruncate(file.fd, 0) == 0 &&
                   write_at_end(OPENING, sizeof OPENING - 1);
    if (file.is_open)
        return 0;
    const int error = -errno;
    close(file.fd);
    return error;
}

void trace_file_reset_after_fork(void)
{
    if (file.is_open)
        close(file.fd);
    file = (__typeof__(file)){0};
}

/* Child processes inherit the variable, so one that finds the file in use adds its own id. */
static void open_first(const char *path)
{
    struct text text = {0};
    int error = open_locked(path);
    if (error == -EWOULDBLOCK) {
        text_printf(&text, "%s.%d", path, getpid());
        error = text.failed ? -ENOMEM : open_locked(text.bytes);
        text_free(&text);
    }
    if (error) {
        text_printf(&text, "no trace: TWILL_TRACE must name a regular file, and ");
        text_quote(&text, path, QUOTE_AS_JSON);
        text_printf(&text, " gives: %s", twill_strerror(error));
        text_log(&text);
    }
}

bool trace_file_open(const char *path)
{
    if (!file.tried)
        open_first(path);
    file.tried = true;
    return file.is_open;
}

bool trace_file_append(const struct text *events)
{
    if (file.is_full)
        return false;
    if (file.end + (off_t)events->length <= SIZE_LIMIT &&
        write_at_end(events->bytes, events->length))
        return true;
    file.is_full = true;
    if (write_at_end(FULL_NOTE, sizeof FULL_NOTE - 1) || write_at_end("", 0))
        (void)!ftruncate(file.fd, file.end + (off_t)sizeof CLOSING - 1);
    log_line("the trace file is full, so later events are dropped");
    return false;
}
