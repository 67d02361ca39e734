/* One read, write or poll, in any of the C library's forms. */
#ifndef TWILL_TESTS_DIFFERENTIAL_LIBC_CALLS_H
#define TWILL_TESTS_DIFFERENTIAL_LIBC_CALLS_H

#include <stdint.h>

#include "lib/libc/ends.h"
#include "stage.h"

enum { MOST_BYTES = 2 << 20, MOST_READ = 1024, BATCH = 2, PARTS = 3 };

enum action { ACTION_READ, ACTION_WRITE, ACTION_POLL };

/* Of a read or a write. Those from FORM_SOCKET on take flags. */
enum form {
    FORM_PLAIN,
    FORM_VECTOR,
    FORM_VECTOR_2,
    FORM_AT,
    FORM_VECTOR_AT,
    FORM_SOCKET,
    FORM_ADDRESS,
    FORM_MESSAGE,
    FORM_BATCH,
    FORMS
};

enum poller { BY_POLL, BY_PPOLL, BY_SELECT, BY_PSELECT, BY_EPOLL, BY_EPOLL_EDGE, POLLERS };

struct call {
    enum action action;
    int fd;

    enum form form;
    unsigned char *bytes;
    size_t size; /* of each message, in a batch */
    size_t cut;  /* where a vector is divided */
    off_t at;
    int flags;
    bool has_control; /* room for it, or a descriptor to send */

    enum poller poller;
    short events;
    enum patience patience;
    bool has_mask;

    /* Results. */
    int found; /* the events */
    struct mmsghdr messages[BATCH];
    struct address from;
    struct iovec parts[BATCH][PARTS];
    _Alignas(struct cmsghdr) char control[64];
};

/* Takes a struct call. */
ssize_t make_call(void *arg);

/* A control message with one descriptor, which must have room in `msg_control`. */
void attach_descriptor(struct msghdr *message, int fd);

/* Closes any descriptor in a message's control data. Returns a digest of that, or 0 for none. */
uint32_t take_control(struct msghdr *message);

#endif
