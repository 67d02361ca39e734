#include "sim/trial.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <twill/debug.h>

#include "base/atomic.h"
#include "os/system.h"

struct searcher {
    pid_t process;
    uint64_t index; /* of the seed that it has reached */
    struct trial_outcome outcome;
};

/* Shared. Relaxed order is enough, as the parent reads the rest only after the children end. */
struct search {
    ATOMIC(uint64_t) next;
    ATOMIC(uint64_t) end; /* drops to the lowest index that has failed */
    struct searcher searchers[];
};

static void *map_shared(size_t size)
{
    const int saved = errno;
    void *const memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    errno = saved;
    return memory == MAP_FAILED ? NULL : memory;
}

struct trial *trial_new(void)
{
    return map_shared(sizeof(struct trial));
}

void trial_free(struct trial *trial)
{
    munmap(trial, sizeof *trial);
}

/* The child says nothing and leaves no core file: a run that fails is repeated in the parent. */
static pid_t fork_quietly(void)
{
    const pid_t parent = getpid();
    (void)fflush(NULL);
    const pid_t child = (pid_t)SYSTEM_ONCE(fork());
    if (child != 0)
        return child;
    if (prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL) == 0 && getppid() != parent)
        _exit(1);
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    twill_set_log_hook(NULL, NULL);
    const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    (void)dup2(nowhere, STDOUT_FILENO);
    (void)dup2(nowhere, STDERR_FILENO);
    return 0;
}

/* If the child dies in the run, this outcome stays, and the parent adds the cause. */
static void run_in_child(struct run *run, struct trial_outcome *outcome)
{
    *outcome = (struct trial_outcome){.wait_status = 1};
    *outcome = (struct trial_outcome){.result = simulation_run_checked(run)};
}

static void reap(pid_t child, struct trial_outcome *outcome)
{
    /* With SIGCHLD ignored there is no status to be had, though the call still waits. */
    int status = 0;
    (void)SYSTEM(waitpid(child, &status, 0));
    if (outcome->wait_status != 0)
        outcome->wait_status += status;
}

int trial_run(struct trial *trial, const struct run *run)
{
    trial->outcome = (struct trial_outcome){.wait_status = 1};
    trial->struck = trial->journal.count = 0;
    const pid_t child = fork_quietly();
    if (child == 0) {
        struct run own = *run;
        own.journal = &trial->journal;
        own.struck = &trial->struck;
        run_in_child(&own, &trial->outcome);
        _exit(0);
    }
    if (child > 0)
        reap(child, &trial->outcome);
    return MIN(child, 0);
}

static void end_at(struct search *search, uint64_t index)
{
    uint64_t end = load_relaxed(&search->end);
    while (index < end && !cas(&search->end, &end, index, RELAXED)) {
    }
}

/* A child of the searcher's own does the runs, so that its crash stops the others at once. */
static NORETURN void search_in_child(struct search *search, struct searcher *self, struct run *run)
{
    const pid_t runner = fork_quietly();
    while (runner <= 0 && !trial_has_failed(self->outcome) &&
           (self->index = fetch_add(&search->next, 1, RELAXED)) < load_relaxed(&search->end)) {
        run->seed = run->options->first_seed + self->index;
        run_in_child(run, &self->outcome);
    }
    if (runner > 0)
        reap(runner, &self->outcome);
    if (trial_has_failed(self->outcome))
        end_at(search, self->index);
    _exit(0);
}

int trial_search(struct run *run, unsigned processes, struct trial_outcome *outcome)
{
    const size_t size = sizeof(struct search) + processes * sizeof(struct searcher);
    struct search *const search = map_shared(size);
    if (!search)
        return -ENOMEM;
    store_relaxed(&search->end, run->options->seeds);
    unsigned started = 0;
    pid_t child = 0;
    for (; started < processes && (child = fork_quietly()) >= 0; started++) {
        if (child == 0)
            search_in_child(search, &search->searchers[started], run);
        search->searchers[started].process = child;
    }
    const struct searcher *lowest = NULL;
    for (struct searcher *each = search->searchers; each < search->searchers + started; each++) {
        reap(each->process, &(struct trial_outcome){0});
        if (trial_has_failed(each->outcome) && (!lowest || each->index < lowest->index))
            lowest = each;
    }
    *outcome = lowest ? lowest->outcome : (struct trial_outcome){0};
    if (lowest)
        run->seed = run->options->first_seed + lowest->index;
    /* Seeds that nobody took must not count as passed. */
    const bool is_whole = lowest || load_relaxed(&search->next) >= run->options->seeds;
    munmap(search, size);
    return is_whole ? 0 : child < 0 ? child : -ECHILD;
}
