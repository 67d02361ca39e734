/* Every call that libtwill-libc makes wait as a fiber, in each way that such a wait can end. */
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <threads.h>

#include "asleep.h"
#include "fortified.h"
#include "scene.h"
#include "support/bodies.h"

/* The C library has it only from version 2.35. */
int epoll_pwait2(int set, struct epoll_event *events, int room, /* NOLINT(readability-*) */
                 const struct timespec *timeout, const sigset_t *mask);

enum { UNTOUCHED = EDOM };

static const sigset_t no_signals;

#define BUFFER &s->word, sizeof s->word
#define VECTOR (&(struct iovec){BUFFER})
#define MESSAGE                            \
    {                                      \
        .msg_iov = VECTOR, .msg_iovlen = 1 \
    }
#define HALF                                                                           \
    {                                                                                  \
        {.msg_iov = &(struct iovec){&s->word, sizeof s->word / 2}, .msg_iovlen = 1}, 0 \
    }
#define ENTRY (&(struct pollfd){.fd = s->fd, .events = POLLIN})
#define EVENT (&(struct epoll_event){0})

static fd_set *set_of(fd_set *set, int fd)
{
    FD_SET(fd, set);
    return set;
}

#define SET set_of(&(fd_set){0}, s->fd)

/* These give 0 or -1 and errno, as the table wants. */
static int one(ssize_t count)
{
    CHECK_NE(count, 0);
    return count < 0 ? -1 : 0;
}

static int closed(int fd)
{
    return fd < 0 ? -1 : close(fd);
}

static int as_errno(int error)
{
    if (error)
        errno = error;
    return error ? -1 : 0;
}

static int sleep_until_later(const struct scene *s)
{
    struct timespec when;
    CHECK_OK(clock_gettime(CLOCK_REALTIME, &when));
    const long ns = when.tv_nsec + s->span.tv_nsec;
    when = (struct timespec){when.tv_sec + s->span.tv_sec + ns / TWILL_SEC, ns % TWILL_SEC};
    return as_errno(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &when, NULL));
}

static int sleep_as_c11(const struct scene *s)
{
    const int result = thrd_sleep(&s->span, NULL);
    return as_errno(result == 0 ? 0 : result == -1 ? EINTR : ECANCELED);
}

static int receive_above_low_water(struct scene *s)
{
    set_option(s->fd, SOL_SOCKET, SO_RCVLOWAT, 4);
    return one(recv(s->fd, BUFFER, 0));
}

/* clang-format off */
#define CALLS(X) \
    X(read, EMPTY_SOCKET, one(read(s->fd, BUFFER))) \
    X(read_pipe, EMPTY_PIPE, one(read(s->fd, BUFFER))) \
    X(read_fifo, EMPTY_FIFO, one(read(s->fd, BUFFER))) \
    X(read_terminal, EMPTY_TERMINAL, one(read(s->fd, BUFFER))) \
    X(read_counter, EMPTY_COUNTER, one(read(s->fd, BUFFER))) \
    X(read_chk, EMPTY_SOCKET, one(__read_chk(s->fd, BUFFER, sizeof s->word))) \
    X(readv, EMPTY_PIPE, one(readv(s->fd, VECTOR, 1))) \
    X(preadv2, EMPTY_PIPE, one(preadv2(s->fd, VECTOR, 1, -1, 0))) \
    X(preadv64v2, EMPTY_SOCKET, one(preadv64v2(s->fd, VECTOR, 1, -1, 0))) \
    X(recv, EMPTY_SOCKET, one(recv(s->fd, BUFFER, 0))) \
    X(recv_all, EMPTY_SOCKET, one(recv(s->fd, BUFFER, MSG_WAITALL))) \
    X(peek_all, EMPTY_SOCKET, one(recv(s->fd, BUFFER, MSG_WAITALL | MSG_PEEK))) \
    X(recv_low_water, EMPTY_SOCKET, receive_above_low_water(s)) \
    X(recv_chk, EMPTY_SOCKET, one(__recv_chk(s->fd, BUFFER, sizeof s->word, 0))) \
    X(recvfrom, EMPTY_SOCKET, one(recvfrom(s->fd, BUFFER, 0, NULL, NULL))) \
    X(recvfrom_chk, EMPTY_SOCKET, one(__recvfrom_chk(s->fd, BUFFER, sizeof s->word, 0, NULL, NULL))) \
    X(recvmsg, EMPTY_SOCKET, one(recvmsg(s->fd, &(struct msghdr)MESSAGE, 0))) \
    X(recvmmsg_one, EMPTY_SOCKET, one(recvmmsg(s->fd, &(struct mmsghdr)HALF, 1, 0, NULL))) \
    X(recvmmsg_two, EMPTY_SOCKET, one(recvmmsg(s->fd, (struct mmsghdr[]){HALF, HALF}, 2, 0, NULL))) \
    X(write, FULL_SOCKET, one(write(s->fd, BUFFER))) \
    X(write_pipe, FULL_PIPE, one(write(s->fd, BUFFER))) \
    X(write_fifo, FULL_FIFO, one(write(s->fd, BUFFER))) \
    X(write_counter, NEARLY_FULL_COUNTER, one(write(s->fd, &(uint64_t){2}, sizeof(uint64_t)))) \
    X(writev, FULL_PIPE, one(writev(s->fd, VECTOR, 1))) \
    X(pwritev2, FULL_PIPE, one(pwritev2(s->fd, VECTOR, 1, -1, 0))) \
    X(pwritev64v2, FULL_SOCKET, one(pwritev64v2(s->fd, VECTOR, 1, -1, 0))) \
    X(send, FULL_SOCKET, one(send(s->fd, BUFFER, 0))) \
    X(sendto, FULL_STRANGER, one(scene_send_to_peer(s, 0))) \
    X(sendmsg, FULL_SOCKET, one(sendmsg(s->fd, &(struct msghdr)MESSAGE, 0))) \
    X(sendmmsg, FULL_SOCKET, one(sendmmsg(s->fd, (struct mmsghdr[]){HALF, HALF}, 2, 0))) \
    X(sendfile, FULL_SOCKET, one(sendfile(s->fd, s->file[0], NULL, 1))) \
    X(sendfile64, FULL_SOCKET, one(sendfile64(s->fd, s->file[0], NULL, 1))) \
    X(splice, EMPTY_PIPE, one(splice(s->fd, NULL, s->pipe[1], NULL, 1, 0))) \
    X(tee, EMPTY_PIPE, one(tee(s->fd, s->pipe[1], 1, 0))) \
    X(vmsplice, FULL_PIPE, one(vmsplice(s->fd, VECTOR, 1, 0))) \
    X(accept, IDLE_LISTENER, closed(accept(s->fd, NULL, NULL))) \
    X(accept4, IDLE_LISTENER, closed(accept4(s->fd, NULL, NULL, SOCK_CLOEXEC))) \
    X(connect_unix, FULL_UNIX_LISTENER, connect_to(s->fd, &s->address)) \
    X(connect_tcp, FULL_TCP_LISTENER, connect_to(s->fd, &s->address)) \
    X(poll, EMPTY_SOCKET, one(poll(ENTRY, 1, -1))) \
    X(poll_chk, EMPTY_PIPE, one(__poll_chk(ENTRY, 1, 1000000, sizeof(struct pollfd)))) \
    X(ppoll, EMPTY_FIFO, one(ppoll(ENTRY, 1, &s->span, NULL))) \
    X(ppoll_masked, EMPTY_SOCKET, one(ppoll(ENTRY, 1, NULL, &no_signals))) \
    X(ppoll_chk, EMPTY_SOCKET, one(__ppoll_chk(ENTRY, 1, NULL, NULL, sizeof(struct pollfd)))) \
    X(select, EMPTY_TERMINAL, one(select(s->fd + 1, SET, NULL, NULL, NULL))) \
    X(select_for_room, FULL_PIPE, one(select(FD_SETSIZE, NULL, SET, NULL, NULL))) \
    X(pselect, EMPTY_SOCKET, one(pselect(s->fd + 1, SET, NULL, NULL, &s->span, NULL))) \
    X(pselect_masked, EMPTY_SOCKET, one(pselect(s->fd + 1, SET, NULL, NULL, NULL, &no_signals))) \
    X(epoll_wait, EMPTY_SOCKET, one(epoll_wait(s->set, EVENT, 1, -1))) \
    X(epoll_pwait, EMPTY_SOCKET, one(epoll_pwait(s->set, EVENT, 1, -1, &no_signals))) \
    X(epoll_pwait2, EMPTY_SOCKET, one(epoll_pwait2(s->set, EVENT, 1, &s->span, NULL))) \
    X(sleep, TIME_TO_PASS, sleep((unsigned)s->span.tv_sec) == 0 ? 0 : -1) \
    X(usleep, TIME_TO_PASS, usleep((useconds_t)(s->span.tv_sec * 1000000 + s->span.tv_nsec / 1000))) \
    X(nanosleep, TIME_TO_PASS, nanosleep(&s->span, NULL)) \
    X(clock_nanosleep, TIME_TO_PASS, as_errno(clock_nanosleep(CLOCK_MONOTONIC, 0, &s->span, NULL))) \
    X(clock_nanosleep_until, TIME_TO_PASS, sleep_until_later(s)) \
    X(thrd_sleep, TIME_TO_PASS, sleep_as_c11(s)) \
    X(waitpid, LIVING_CHILD, one(waitpid(s->child, NULL, 0))) \
    X(wait, LIVING_CHILD, one(wait(&s->status))) \
    X(wait3, LIVING_CHILD, one(wait3(&s->status, 0, &(struct rusage){0}))) \
    X(wait4, LIVING_CHILD, one(wait4(s->child, NULL, WUNTRACED, NULL))) \
    X(waitid, LIVING_CHILD, waitid(P_PID, (id_t)s->child, &(siginfo_t){0}, WEXITED)) \
    X(flock, LOCKED_FILE, flock(s->fd, LOCK_EX))

#define DEFINE(name, setting, call) static int call_##name(struct scene *s) { return call; }
#define ROW(name, setting, call) {#name, setting, call_##name},
/* clang-format on */

CALLS(DEFINE)

static const struct row {
    const char *name;
    enum setting setting;
    int (*call)(struct scene *scene);
} rows[] = {CALLS(ROW)};

struct trial {
    const struct row *row;
    struct scene scene;
    atomic_bool has_begun;
    int error;
};

/* Returns 0 or a negative errno. */
static int make_call(void *arg)
{
    struct trial *const trial = arg;
    const pid_t thread = gettid();
    atomic_store(&trial->has_begun, true);
    errno = UNTOUCHED;
    const int result = trial->row->call(&trial->scene);
    CHECK_EQ(gettid(), thread);
    CHECK_EQ(errno == UNTOUCHED, result == 0);
    return trial->error = result == 0 ? 0 : -errno;
}

static void for_each_row(void (*check)(struct trial *trial))
{
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        test_set_detail(rows[i].name);
        struct trial trial = {.row = &rows[i]};
        scene_open(&trial.scene, rows[i].setting);
        check(&trial);
        scene_close(&trial.scene);
    }
}

/* On one worker with no spares, this returns only if the call has suspended just its fiber. */
static twill_fiber *begin_waiting(struct trial *trial)
{
    twill_fiber *const fiber = spawn_until_blocked(make_call, trial);
    CHECK(atomic_load(&trial->has_begun));
    CHECK_BLOCKED(fiber);
    errno = ERANGE;
    return fiber;
}

static bool can_be_released(const struct trial *trial)
{
    return trial->row->setting != TIME_TO_PASS && trial->row->setting != FULL_TCP_LISTENER;
}

static void check_release(struct trial *trial)
{
    if (!can_be_released(trial))
        return;
    twill_fiber *const fiber = begin_waiting(trial);
    scene_release(&trial->scene);
    CHECK_OK(must_join(fiber));
}

static void another_fiber_runs_meanwhile_and_can_end_the_wait(void)
{
    for_each_row(check_release);
}

static void check_cancellation(struct trial *trial)
{
    twill_fiber *const fiber = begin_waiting(trial);
    twill_cancel(fiber);
    CHECK_EQ(must_join(fiber), -ECANCELED);
}

static void cancellation_ends_each_with_ecanceled(void)
{
    for_each_row(check_cancellation);
}

static int make_call_and_check_no_interrupt_is_left(void *trial)
{
    const int result = make_call(trial);
    CHECK_OK(twill_sleep(50 * TWILL_US));
    return result;
}

static void check_interrupt(struct trial *trial)
{
    twill_fiber *const fiber = spawn_until_blocked(make_call_and_check_no_interrupt_is_left, trial);
    twill_interrupt(fiber);
    CHECK_EQ(must_join(fiber), -EINTR);
}

static void an_interrupt_ends_each_with_eintr(void)
{
    for_each_row(check_interrupt);
}

static void check_deadline(struct trial *trial)
{
    /* A scope whose deadline has passed takes no child. */
    for (int64_t span = TWILL_MS; !atomic_load(&trial->has_begun); span *= 2) {
        twill_scope *scope = NULL;
        CHECK_OK(twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.deadline = twill_after(span))));
        (void)twill_scope_spawn(scope, make_call, trial, TWILL_FOREVER);
        (void)twill_scope_close(scope);
    }
    CHECK_EQ(trial->error, -ECANCELED);
}

static void a_scopes_deadline_ends_each_with_ecanceled(void)
{
    for_each_row(check_deadline);
}

static void check_stretch(struct trial *trial)
{
    twill_deadline stretch;
    twill_deadline_begin(&stretch, twill_after(TWILL_MS));
    CHECK_EQ(twill_deadline_end(&stretch, make_call(trial)), -ETIMEDOUT);
}

static void a_stretchs_deadline_ends_each_with_ecanceled(void)
{
    for_each_row(check_stretch);
}

static void check_ready_call(struct trial *trial)
{
    if (!can_be_released(trial))
        return;
    struct scene *const scene = &trial->scene;
    scene_release(scene);
    if (scene->setting == LIVING_CHILD)
        CHECK_OK(waitid(P_PID, (id_t)scene->child, &(siginfo_t){0}, WEXITED | WNOWAIT));
    if (scene->setting == IDLE_LISTENER || scene->setting == EMPTY_TERMINAL)
        CHECK_EQ(poll(&(struct pollfd){.fd = scene->fd, .events = POLLIN}, 1, -1), 1);
    twill_fiber *const fiber = must_spawn(make_call, trial);
    twill_cancel(fiber);
    CHECK_OK(must_join(fiber));
}

static void one_that_need_not_wait_succeeds_on_a_cancelled_fiber(void)
{
    for_each_row(check_ready_call);
}

static void check_return_to_thread(struct trial *trial)
{
    if (trial->row->setting == FULL_TCP_LISTENER)
        return;
    trial->scene.span = trial->row->setting == TIME_TO_PASS ? (struct timespec){0, 300 * TWILL_US}
                                                            : trial->scene.span;
    const twill_time earliest = twill_after(trial->scene.span.tv_nsec);
    twill_fiber *const fiber = must_spawn(make_call, trial);
    YIELD_UNTIL(atomic_load(&trial->has_begun));
    if (can_be_released(trial)) {
        CHECK_OK(twill_sleep(200 * TWILL_US));
        scene_release(&trial->scene);
    }
    CHECK_OK(must_join(fiber));
    CHECK(trial->row->call == call_sleep || twill_now() >= earliest);
}

static void each_returns_on_its_thread_under_load(void)
{
    atomic_bool is_over = false;
    twill_fiber *load[4];
    for (size_t i = 0; i < COUNT_OF(load); i++)
        load[i] = must_spawn(compute_and_nap_until_set, &is_over);
    for (size_t round = 0; round < test_scaled(2); round++)
        for_each_row(check_return_to_thread);
    atomic_store(&is_over, true);
    for (size_t i = 0; i < COUNT_OF(load); i++)
        CHECK_OK(must_join(load[i]));
}

static twill_fiber *begin_on_own_thread(struct trial *trial)
{
    twill_fiber *fiber = NULL;
    atomic_store(&trial->has_begun, false);
    CHECK_OK(twill_spawn_with(&fiber, make_call, trial, TWILL_FIBER_OPTIONS(.own_thread = 1)));
    while (!atomic_load(&trial->has_begun) || !others_are_asleep())
        CHECK_OK(twill_sleep(50 * TWILL_US));
    return fiber;
}

static void check_own_thread(struct trial *trial)
{
    twill_fiber *fiber = begin_on_own_thread(trial);
    twill_cancel(fiber);
    CHECK_EQ(must_join(fiber), -ECANCELED);
    if (!can_be_released(trial))
        return;
    fiber = begin_on_own_thread(trial);
    scene_release(&trial->scene);
    CHECK_OK(must_join(fiber));
}

static void on_a_thread_of_its_own_each_is_cancelled_and_can_be_made_again(void)
{
    for_each_row(check_own_thread);
}

int main(void)
{
    const struct test tests[] = {
        TEST_WITHOUT_SPARES(another_fiber_runs_meanwhile_and_can_end_the_wait, 1),
        TEST_WITHOUT_SPARES(cancellation_ends_each_with_ecanceled, 1),
        TEST_WITHOUT_SPARES(an_interrupt_ends_each_with_eintr, 1),
        TEST_WITHOUT_SPARES(a_scopes_deadline_ends_each_with_ecanceled, 1),
        TEST_WITHOUT_SPARES(a_stretchs_deadline_ends_each_with_ecanceled, 1),
        TEST_WITHOUT_SPARES(one_that_need_not_wait_succeeds_on_a_cancelled_fiber, 1),
        FIBER_TEST(each_returns_on_its_thread_under_load, 3),
        TEST_WITHOUT_SPARES(on_a_thread_of_its_own_each_is_cancelled_and_can_be_made_again, 1),
    };
    return RUN_TESTS(tests);
}
