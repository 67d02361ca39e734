/* The system calls are made directly, so that a program's sanitizer sees no descriptor of ours. */
#include "os/thread_state.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/compiler.h"
#include "os/clock.h"

struct thread_handle thread_handle_of(pthread_t thread)
{
    clockid_t cpu_clock = 0;
    (void)pthread_getcpuclockid(thread, &cpu_clock);
    /* The kernel builds a thread's CPU clock from its id. */
    return (struct thread_handle){(pid_t)(~(uint32_t)cpu_clock >> 3), cpu_clock};
}

int64_t thread_cpu_time(struct thread_handle thread)
{
    struct timespec time = {0};
    (void)clock_gettime(thread.cpu_clock, &time);
    return time.tv_sec * TWILL_SEC + time.tv_nsec;
}

void thread_read_file(struct thread_handle thread, const char *name, char text[THREAD_FILE_SIZE])
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/%s", thread.id, name);
    memset(text, 0, THREAD_FILE_SIZE);
    const long fd = syscall(SYS_openat, (long)AT_FDCWD, path, (long)(O_RDONLY | O_CLOEXEC));
    if (fd < 0)
        return;
    (void)syscall(SYS_read, fd, text, THREAD_FILE_SIZE - 1L);
    (void)syscall(SYS_close, fd);
}

char thread_state(struct thread_handle thread)
{
    /* The state follows the thread's name, which is in parentheses. Anyone may read this file. */
    char line[THREAD_FILE_SIZE];
    thread_read_file(thread, "stat", line);
    const char *const name_end = strrchr(line, ')');
    return (char)(name_end && name_end[1] == ' ' ? name_end[2] : '\0');
}
