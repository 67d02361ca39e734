/* Settings in which a call has to wait, and the act that lets it finish. */
#ifndef TWILL_TESTS_LIBC_SCENE_H
#define TWILL_TESTS_LIBC_SCENE_H

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "ends.h"

enum setting {
    EMPTY_SOCKET,
    EMPTY_PIPE,
    EMPTY_FIFO,
    EMPTY_TERMINAL,
    EMPTY_COUNTER,
    FULL_SOCKET,
    FULL_PIPE,
    FULL_FIFO,
    FULL_STRANGER, /* a datagram socket that `fd` is not connected to */
    NEARLY_FULL_COUNTER,
    IDLE_LISTENER,
    FULL_UNIX_LISTENER,
    FULL_TCP_LISTENER,
    LIVING_CHILD,
    LOCKED_FILE,
    TIME_TO_PASS,
};

struct scene {
    enum setting setting;
    int fd; /* for the call */
    int peer;
    int client;
    int set;     /* an epoll set with `fd`, if that is an empty socket */
    int file[2]; /* with a byte in it, as is the pipe */
    int pipe[2];
    struct address address;
    pid_t child;
    int status;
    struct timespec span;
    uint64_t word; /* a buffer */
};

static inline void scene_start_child(struct scene *scene)
{
    scene->child = fork();
    CHECK_GE(scene->child, 0);
    if (scene->child == 0)
        _exit(close(scene->peer) != 0 || read(scene->fd, &scene->word, 1) < 0);
}

static inline void scene_open_ends(struct scene *scene, int ends[2])
{
    const int family = scene->setting == FULL_UNIX_LISTENER ? AF_UNIX : AF_INET;
    switch (scene->setting) {
    case EMPTY_PIPE:
    case FULL_PIPE:
        CHECK_OK(pipe2(ends, O_CLOEXEC));
        break;
    case EMPTY_FIFO:
    case FULL_FIFO:
        open_fifo(ends);
        break;
    case EMPTY_TERMINAL:
        open_terminal(ends);
        break;
    case LOCKED_FILE:
        open_file(ends, 0);
        break;
    case IDLE_LISTENER:
        ends[0] = listening_socket(family, SOCK_STREAM, 1);
        break;
    case EMPTY_COUNTER:
    case NEARLY_FULL_COUNTER:
        ends[0] = must_have(eventfd(0, EFD_CLOEXEC));
        ends[1] = must_have(dup(ends[0]));
        break;
    case FULL_STRANGER:
        ends[0] = must_have(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
        ends[1] = bound_socket(AF_UNIX, SOCK_DGRAM);
        break;
    case FULL_UNIX_LISTENER:
    case FULL_TCP_LISTENER:
        ends[0] = must_have(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
        ends[1] = listening_socket(family, SOCK_STREAM, 0);
        break;
    default:
        CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
    }
}

static inline ssize_t scene_send_to_peer(const struct scene *scene, int flags)
{
    return sendto(scene->fd, "x", 1, flags, (const struct sockaddr *)&scene->address.storage,
                  scene->address.length);
}

static inline void scene_obstruct(struct scene *scene)
{
    switch (scene->setting) {
    case FULL_SOCKET:
    case FULL_PIPE:
    case FULL_FIFO:
        (void)fill(scene->fd);
        break;
    case NEARLY_FULL_COUNTER:
        CHECK_OK(eventfd_write(scene->fd, UINT64_MAX - 2));
        break;
    case LIVING_CHILD:
        scene_start_child(scene);
        break;
    case LOCKED_FILE:
        CHECK_OK(flock(scene->peer, LOCK_EX));
        break;
    case EMPTY_SOCKET:
        scene->set = must_have(epoll_create1(EPOLL_CLOEXEC));
        CHECK_OK(epoll_ctl(scene->set, EPOLL_CTL_ADD, scene->fd,
                           &(struct epoll_event){.events = EPOLLIN}));
        break;
    case FULL_STRANGER:
        scene->address = address_of(scene->peer);
        while (scene_send_to_peer(scene, MSG_DONTWAIT) > 0) {
        }
        break;
    case FULL_UNIX_LISTENER:
    case FULL_TCP_LISTENER:
        scene->address = address_of(scene->peer);
        scene->client = client_of(scene->peer, SOCK_STREAM);
        CHECK_EQ(poll(&(struct pollfd){.fd = scene->peer, .events = POLLIN}, 1, -1), 1);
        break;
    default:
        break;
    }
}

static inline void scene_open(struct scene *scene, enum setting setting)
{
    *scene = (struct scene){.setting = setting, .client = -1, .set = -1, .span = {1000, 0}};
    int ends[2] = {-1, -1};
    scene_open_ends(scene, ends);
    const bool is_write_end = setting == FULL_PIPE || setting == FULL_FIFO;
    scene->fd = ends[is_write_end];
    scene->peer = ends[!is_write_end];
    open_file(scene->file, 0);
    CHECK_EQ(write(scene->file[1], "x", 1), 1);
    CHECK_OK(pipe2(scene->pipe, O_CLOEXEC));
    CHECK_EQ(write(scene->pipe[1], "x", 1), 1);
    scene_obstruct(scene);
}

/* It does not end a sleep, and TCP would connect only a second later. */
static inline void scene_release(struct scene *scene)
{
    static char sink[1 << 20];
    switch (scene->setting) {
    case FULL_SOCKET:
    case FULL_PIPE:
    case FULL_FIFO:
    case NEARLY_FULL_COUNTER:
        CHECK_GE(read(scene->peer, sink, sizeof sink), 1);
        break;
    case FULL_STRANGER:
        while (recv(scene->peer, sink, 1, MSG_DONTWAIT) > 0) {
        }
        break;
    case IDLE_LISTENER:
        scene->client = client_of(scene->fd, SOCK_STREAM);
        break;
    case FULL_UNIX_LISTENER:
        CHECK_OK(close(must_have(accept(scene->peer, NULL, NULL))));
        break;
    case LOCKED_FILE:
        CHECK_OK(flock(scene->peer, LOCK_UN));
        break;
    case FULL_TCP_LISTENER:
    case TIME_TO_PASS:
        break;
    default:
        CHECK_EQ(write(scene->peer, &(uint64_t){1}, sizeof(uint64_t)), sizeof(uint64_t));
    }
}

static inline void scene_close(struct scene *scene)
{
    int *const all[] = {&scene->fd,      &scene->peer,    &scene->client,  &scene->set,
                        &scene->file[0], &scene->file[1], &scene->pipe[0], &scene->pipe[1]};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        close_if_open(all[i]);
    /* The call may have reaped it. */
    if (scene->child > 0)
        (void)waitpid(scene->child, NULL, 0);
}

#endif
