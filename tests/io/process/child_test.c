/* Starting, feeding and ending children. The shell and /proc say what each really got. */
#include <sys/stat.h>
#include <sys/wait.h>

#include "io/fixtures.h"
#include "support/bodies.h"

#define COMMAND(...) ((const char *const[]){__VA_ARGS__, NULL})
#define SHELL(script) COMMAND("sh", "-c", script)

static void free_result(const twill_process_result *result)
{
    free(result->output);
    free(result->errors);
}

static void check_run(const char *const argv[], const twill_process_options *options,
                      const char *output, const char *errors, int code)
{
    twill_process_result result;
    CHECK_OK(twill_process_run(&result, argv, options, TWILL_FOREVER));
    CHECK_TEXT(result.output, output);
    CHECK_EQ(result.output_size, strlen(output));
    CHECK_TEXT(result.errors, errors);
    CHECK(WIFEXITED(result.status));
    CHECK_EQ(WEXITSTATUS(result.status), code);
    free_result(&result);
}

static int run_for_error(const char *const argv[], const twill_process_options *options,
                         twill_time deadline)
{
    twill_process_result result;
    const int error = twill_process_run(&result, argv, options, deadline);
    CHECK(error == 0 || result.status != 0);
    free_result(&result);
    return error;
}

static void check_no_child_is_left(void)
{
    CHECK(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
}

static void a_child_gets_its_arguments_environment_and_directory_as_given(void)
{
    check_run(COMMAND("printf", "[%s]", "a b", "", "$HOME;*'\n\xff"), NULL,
              "[a b][][$HOME;*'\n\xff]", "", 0);
    check_run(COMMAND("env"), TWILL_PROCESS_OPTIONS(.environment = COMMAND("A=b c")), "A=b c\n", "",
              0);
    const struct scratch scratch = new_scratch();
    CHECK_OK(symlink("/bin/ls", scratch.path));
    check_run(COMMAND("./item"), TWILL_PROCESS_OPTIONS(.directory = scratch.folder), "item\n", "",
              0);
    delete_scratch(&scratch);
    check_run(SHELL("cat; echo 1; echo 2 >&2; exit 3"), NULL, "1\n", "2\n", 3);
    check_run(SHELL("echo 1; echo 2 >&2"), TWILL_PROCESS_OPTIONS(.errors_to_output = 1), "1\n2\n",
              "", 0);
}

static void a_failure_to_start_names_its_cause_and_leaves_nothing(void)
{
    SKIP_IF(test_under_qemu(), "qemu-user's vfork is a fork, so posix_spawn never learns of it");
    const struct scratch scratch = new_scratch();
    const int fd = open(scratch.path, O_WRONLY | O_CREAT, 0700);
    CHECK_EQ(write(fd, "echo no shell may run this\n", 27), 27);
    CHECK_OK(close(fd));
    const int64_t descriptors = test_open_descriptors();
    errno = EXDEV;
    CHECK_EQ(run_for_error(COMMAND("twill-has-no-such-program"), NULL, TWILL_FOREVER), -ENOENT);
    CHECK_EQ(run_for_error(COMMAND("/dev/null"), NULL, TWILL_FOREVER), -EACCES);
    CHECK_EQ(run_for_error(COMMAND(scratch.path), NULL, TWILL_FOREVER), -ENOEXEC);
    CHECK_EQ(run_for_error(COMMAND("true"), TWILL_PROCESS_OPTIONS(.directory = "/no/such/folder"),
                           TWILL_FOREVER),
             -ENOTDIR);
    CHECK_EQ(errno, EXDEV);
    CHECK_EQ(test_open_descriptors(), descriptors);
    check_no_child_is_left();
    delete_scratch(&scratch);
}

static int start_in_a_simulation(void *unused)
{
    return run_for_error(COMMAND("true"), unused, TWILL_FOREVER);
}

static void options_that_cannot_be_met_are_refused(void)
{
    static const twill_io_ops no_ops = {.size = sizeof no_ops};
    twill_io *layer;
    twill_io *pipe = NULL;
    twill_process *process;
    CHECK_OK(twill_io_new(&layer, &no_ops, NULL, must_adopt(open("/dev/null", O_RDWR))));
    const struct {
        const twill_process_options *options;
        int error;
    } rows[] = {
        {TWILL_PROCESS_OPTIONS(.input_pipe = &pipe, .output = layer), -ENOTSUP},
        {TWILL_PROCESS_OPTIONS(.output_pipe = &pipe, .output = layer), -EINVAL},
        {TWILL_PROCESS_OPTIONS(.errors_pipe = &pipe, .errors_to_output = 1), -EINVAL},
        {TWILL_PROCESS_OPTIONS(.input_data = "", .input_size = 1), -EINVAL},
    };
    const int64_t descriptors = test_open_descriptors();
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        CHECK_EQ(twill_process_start(&process, COMMAND("true"), rows[i].options, TWILL_FOREVER),
                 rows[i].error);
    CHECK(!pipe);
    CHECK_EQ(test_open_descriptors(), descriptors);
    CHECK_EQ(run_for_error(COMMAND(NULL), NULL, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(run_for_error(COMMAND("true"), rows[0].options, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_simulate(start_in_a_simulation, NULL, 0), -ENOTSUP);
    CHECK_OK(twill_close(layer));
}

static void three_full_pipes_do_not_deadlock(void)
{
    enum { SIZE = 1 << 20 };
    unsigned char *const input = new_pattern(SIZE);
    const twill_process_options *const options =
        TWILL_PROCESS_OPTIONS(.input_data = input, .input_size = SIZE, .output_limit = SIZE);
    twill_process_result result;
    CHECK_OK(twill_process_run(&result, COMMAND("tee", "/dev/stderr"), options, TWILL_FOREVER));
    CHECK_OK(result.status);
    CHECK_EQ(result.output_size, SIZE);
    CHECK_EQ(result.errors_size, SIZE);
    check_pattern((unsigned char *)result.output, SIZE, 0);
    check_pattern((unsigned char *)result.errors, SIZE, 0);
    free_result(&result);
    /* Nor is it an error, or a SIGPIPE, if the child reads none of it. */
    check_run(COMMAND("true"), options, "", "", 0);
    /* Nor if it leaves the pipe to a reader that never reads. This one ends with the test. */
    check_run(SHELL("exec 3<&0; (while [ -e /proc/$PPID ]; do sleep 0.1; done) <&3 >&- 2>&- &"),
              options, "", "", 0);
    free(input);
}

static void output_past_the_limit_ends_the_child_and_what_came_before_is_kept(void)
{
    static const size_t limits[] = {1, 4095, 4096, 4097, 8191, 100000};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        twill_process_result result;
        CHECK_EQ(twill_process_run(&result, COMMAND("yes"),
                                   TWILL_PROCESS_OPTIONS(.output_limit = limits[i]), TWILL_FOREVER),
                 -EMSGSIZE);
        CHECK_EQ(result.output_size, limits[i]);
        CHECK_EQ(strspn(result.output, "y\n"), limits[i]);
        CHECK_EQ(WTERMSIG(result.status), SIGKILL);
        free_result(&result);
    }
    check_run(COMMAND("printf", "abc"), TWILL_PROCESS_OPTIONS(.output_limit = 3), "abc", "", 0);
    check_no_child_is_left();
}

static int run_for_ever(void *script)
{
    return run_for_error(SHELL(script), NULL, TWILL_FOREVER);
}

static void a_deadline_or_cancellation_ends_and_reaps_the_child(void)
{
    static char *const scripts[] = {"exec sleep 600", "trap '' TERM; exec sleep 600 >&- 2>&-"};
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        CHECK_EQ(run_for_error(SHELL(scripts[i]), NULL, twill_after(10 * TWILL_MS)), -ETIMEDOUT);
        twill_deadline stretch;
        twill_deadline_begin(&stretch, twill_after(10 * TWILL_MS));
        CHECK_EQ(twill_deadline_end(&stretch, run_for_ever(scripts[i])), -ETIMEDOUT);
        /* So that it comes at each stage of the start. */
        for (int64_t delay = TWILL_US; delay < 20 * TWILL_MS; delay *= 5) {
            twill_fiber *const runner = must_spawn(run_for_ever, scripts[i]);
            CHECK_OK(twill_sleep(delay));
            twill_cancel(runner);
            CHECK_EQ(must_join(runner), -ECANCELED);
        }
        check_no_child_is_left();
    }
}

static twill_process *must_start(const char *const argv[], const twill_process_options *options)
{
    twill_process *process = NULL;
    CHECK_OK(twill_process_start(&process, argv, options, TWILL_FOREVER));
    return process;
}

/* Returns the status, or the error. */
static int wait_for(void *process)
{
    int status = -1;
    const int error = twill_process_wait(process, &status, TWILL_FOREVER);
    return error ? error : status;
}

static void a_timeout_leaves_the_child_and_a_cancelled_wait_does_not(void)
{
    twill_process *process = must_start(COMMAND("sleep", "600"), NULL);
    CHECK_EQ(twill_process_wait(process, NULL, twill_after(TWILL_MS)), -ETIMEDOUT);
    twill_interrupt_self();
    CHECK_EQ(wait_for(process), -EINTR);
    CHECK_OK(kill(twill_process_id(process), 0));
    twill_fiber *const other = spawn_until_waiting(wait_for, process);
    CHECK_OK(twill_process_kill(process, SIGHUP));
    CHECK_EQ(wait_for(process), SIGHUP);
    CHECK_EQ(must_join(other), SIGHUP);
    CHECK_EQ(twill_process_kill(process, SIGHUP), -ESRCH);
    twill_process_free(process);

    process = must_start(COMMAND("sleep", "600"), NULL);
    twill_fiber *const waiter = spawn_until_waiting(wait_for, process);
    twill_cancel(waiter);
    CHECK_EQ(must_join(waiter), -ECANCELED);
    check_no_child_is_left();
    CHECK_EQ(wait_for(process), SIGKILL);
    twill_process_free(process);

    twill_process_free(must_start(COMMAND("sleep", "600"), NULL));
    check_no_child_is_left();
}

static void a_child_that_something_else_has_reaped_is_not_waited_for(void)
{
    twill_process *const process = must_start(COMMAND("true"), NULL);
    CHECK_EQ(waitpid(twill_process_id(process), NULL, 0), twill_process_id(process));
    CHECK_EQ(twill_process_kill(process, SIGKILL), -ESRCH);
    CHECK_EQ(wait_for(process), -ECHILD);
    twill_process_free(process);
}

static void a_kill_reaches_the_whole_of_an_own_group(void)
{
    twill_io *output;
    twill_process *const process =
        must_start(SHELL("sleep 600 & printf x"),
                   TWILL_PROCESS_OPTIONS(.output_pipe = &output, .own_group = 1));
    CHECK_EQ(read_a_byte(output), 1);
    twill_process_free(process);
    /* The end comes once the grandchild has gone too. */
    CHECK_OK(read_a_byte(output));
    CHECK_OK(twill_close(output));
}

static void handles_join_children_into_a_pipeline(void)
{
    twill_io *input;
    twill_io *between;
    const struct pair socket = tcp_pair();
    twill_process *const first = must_start(
        COMMAND("cat"), TWILL_PROCESS_OPTIONS(.input_pipe = &input, .output_pipe = &between));
    twill_process *const second = must_start(
        COMMAND("tr", "a", "b"), TWILL_PROCESS_OPTIONS(.input = between, .output = socket.near));
    /* A child would fail with EAGAIN otherwise. The handle keeps its deadlines all the same. */
    CHECK(!(fcntl(twill_io_fd(between), F_GETFL) & O_NONBLOCK));
    CHECK_EQ(twill_read(between, &(char){0}, 1, twill_after(TWILL_MS)), -ETIMEDOUT);
    CHECK_OK(twill_close(between));
    CHECK_EQ(twill_write(input, "a", 1, TWILL_FOREVER), 1);
    CHECK_OK(twill_close(input));
    char byte = 0;
    CHECK_EQ(twill_read(socket.far, &byte, 1, TWILL_FOREVER), 1);
    CHECK_EQ(byte, 'b');
    CHECK_OK(wait_for(first));
    CHECK_OK(wait_for(second));
    twill_process_free(first);
    twill_process_free(second);
    close_pair(socket);
}

static void a_child_gets_no_stray_descriptor(void)
{
    const int stray = open("/dev/null", O_RDONLY);
    CHECK_GE(stray, 3);
    /* The fourth is the folder that is being listed. */
    check_run(COMMAND("ls", "/proc/self/fd"), NULL, "0\n1\n2\n3\n", "", 0);
    CHECK_OK(close(stray));
}

static void run_with_the_standard_streams_closed(void)
{
    const int log = dup(STDERR_FILENO);
    for (int fd = 0; fd < 3; fd++)
        (void)close(fd);
    twill_process_result result;
    const int error = twill_process_run(
        &result, SHELL("cat; printf b >&2"),
        TWILL_PROCESS_OPTIONS(.input_data = "a", .input_size = 1, .directory = "/"), TWILL_FOREVER);
    (void)dup2(log, STDERR_FILENO);
    CHECK_OK(error);
    CHECK_TEXT(result.output, "a");
    CHECK_TEXT(result.errors, "b");
    free_result(&result);
}

static void a_daemon_with_no_standard_streams_can_run_a_child(void)
{
    struct test_child child;
    test_fork(&child, run_with_the_standard_streams_closed);
    CHECK_EXIT(&child, 0);
}

#define MASK_AND_CPUS COMMAND("grep", "-E", "^(SigBlk|Cpus_allowed):", "/proc/self/status")

static int check_mask_and_cpus(void *expected)
{
    check_run(MASK_AND_CPUS, NULL, expected, "", 0);
    sigset_t none;
    sigemptyset(&none);
    check_run(COMMAND("grep", "-c", "^SigBlk:.0*$", "/proc/self/status"),
              TWILL_PROCESS_OPTIONS(.signal_mask = &none), "1\n", "", 0);
    return 0;
}

static void a_child_gets_the_programs_mask_and_cpus_and_not_its_workers(void)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    CHECK_OK(pthread_sigmask(SIG_BLOCK, &blocked, NULL));
    struct test_child reference;
    test_exec(&reference, MASK_AND_CPUS);
    CHECK_CONTAINS(reference.out, "SigBlk:\t0000000000000200");
    CHECK_OK(twill_run(check_mask_and_cpus, reference.out,
                       TWILL_OPTIONS(.workers = 2, .bind_workers = 1)));
    CHECK_OK(pthread_sigmask(SIG_UNBLOCK, &blocked, NULL));
}

static int echo_own_number(void *unused, size_t begin, size_t end)
{
    for (size_t i = begin; i < end; i++) {
        char text[24];
        const size_t size = (size_t)snprintf(text, sizeof text, "%zu", i);
        check_run(COMMAND("cat"), TWILL_PROCESS_OPTIONS(.input_data = text, .input_size = size),
                  text, "", 0);
    }
    return do_nothing(unused);
}

static void children_that_start_together_get_only_their_own_pipes(void)
{
    CHECK_OK(twill_parallel_for(test_scaled(100), echo_own_number, NULL,
                                TWILL_PARALLEL_OPTIONS(.limit = 16)));
    check_no_child_is_left();
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_daemon_with_no_standard_streams_can_run_a_child),
        TEST(a_child_gets_its_arguments_environment_and_directory_as_given),
        FIBER_TEST(a_child_gets_its_arguments_environment_and_directory_as_given, 1),
        FIBER_TEST(a_failure_to_start_names_its_cause_and_leaves_nothing, 1),
        TEST(options_that_cannot_be_met_are_refused),
        TEST(three_full_pipes_do_not_deadlock),
        FIBER_TEST(three_full_pipes_do_not_deadlock, 1),
        FIBER_TEST(output_past_the_limit_ends_the_child_and_what_came_before_is_kept, 1),
        FIBER_TEST(a_deadline_or_cancellation_ends_and_reaps_the_child, 2),
        FIBER_TEST(a_timeout_leaves_the_child_and_a_cancelled_wait_does_not, 1),
        TEST(a_child_that_something_else_has_reaped_is_not_waited_for),
        FIBER_TEST(a_kill_reaches_the_whole_of_an_own_group, 1),
        FIBER_TEST(handles_join_children_into_a_pipeline, 1),
        FIBER_TEST(a_child_gets_no_stray_descriptor, 1),
        TEST(a_child_gets_the_programs_mask_and_cpus_and_not_its_workers),
        FIBER_TEST(children_that_start_together_get_only_their_own_pipes, 2),
    };
    return RUN_TESTS(tests);
}
