/* What the kernel says of another thread of this process. These may change errno. */
#ifndef TWILL_OS_THREAD_STATE_H
#define TWILL_OS_THREAD_STATE_H

#include <pthread.h>
#include <stdint.h>
#include <sys/types.h>

enum { THREAD_FILE_SIZE = 256 };

struct thread_handle {
    pid_t id;
    clockid_t cpu_clock;
};

/* The thread must be running. The handle may outlive it, and then gives failures. */
struct thread_handle thread_handle_of(pthread_t thread);

/* In nanoseconds; 0 after a failure. */
int64_t thread_cpu_time(struct thread_handle thread);

/* The start of one of its files in /proc. The text is empty if that cannot be read. */
void thread_read_file(struct thread_handle thread, const char *name, char text[THREAD_FILE_SIZE]);

/* The letter that ps shows, as 'R' for runnable and 'S' for asleep; 0 after a failure. */
char thread_state(struct thread_handle thread);

#endif
