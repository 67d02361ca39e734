/* Takes the place of uring.c in a build without liburing. No uring can be made. */
#include "io/reactor/uring/uring.h"

int uring_new(struct uring **out, struct event_set *set, unsigned owner, unsigned depth)
{
    (void)out, (void)set, (void)owner, (void)depth;
    return -ENOSYS;
}

const char *uring_explain(int error_of_new)
{
    (void)error_of_new;
    return "twill was built without liburing";
}

void uring_delete(struct uring *uring, int held_fd)
{
    (void)uring, (void)held_fd;
}

void uring_start(struct uring *uring, struct uring_request *request, int fd,
                 const struct operation *operation, const void *wait_object)
{
    (void)uring, (void)request, (void)fd, (void)operation, (void)wait_object;
}

void uring_finish(struct uring *uring, struct uring_request *request)
{
    (void)uring, (void)request;
}

void uring_withdraw(struct uring *uring, const struct uring_request *request)
{
    (void)uring, (void)request;
}

void uring_flush(struct uring *uring)
{
    (void)uring;
}

void uring_recall(struct uring *uring)
{
    (void)uring;
}
