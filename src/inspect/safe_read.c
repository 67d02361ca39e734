/* The system calls are made directly, since a sanitizer's wrappers would check the source. */
#include "inspect/safe_read.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* For sandboxes and emulators that refuse process_vm_readv. */
static bool read_through_pipe(char *to, uintptr_t from, size_t size)
{
    int ends[2];
    if (syscall(SYS_pipe2, ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return false;
    size_t done = 0;
    while (done < size) {
        const long count = syscall(SYS_write, ends[1], from + done, MIN(size - done, PIPE_BUF));
        if (count <= 0 || syscall(SYS_read, ends[0], to + done, count) != count)
            break;
        done += (size_t)count;
    }
    syscall(SYS_close, ends[0]);
    syscall(SYS_close, ends[1]);
    return done == size;
}

bool safe_read(void *to, uintptr_t from, size_t size)
{
    const struct iovec ours = {to, size};
    const struct iovec theirs = {(void *)from, size};
    const long count = syscall(SYS_process_vm_readv, gettid(), &ours, 1UL, &theirs, 1UL, 0UL);
    if (count < 0 && errno != EFAULT)
        return read_through_pipe(to, from, size);
    return count == (long)size;
}
