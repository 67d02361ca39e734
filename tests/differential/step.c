#include "step.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/socket.h>

/* A list of these ends with a NULL text. */
struct name {
    int value;
    const char *text;
};

#define NAME(constant)      \
    {                       \
        constant, #constant \
    }

/* A flag comes before those that are part of it. */
static const struct name open_flags[] = {
    NAME(O_WRONLY),   NAME(O_RDWR),   NAME(O_APPEND),   NAME(O_CREAT),   NAME(O_EXCL),
    NAME(O_TRUNC),    NAME(O_DIRECT), NAME(O_SYNC),     NAME(O_DSYNC),   NAME(O_NOATIME),
    NAME(O_NOFOLLOW), NAME(O_PATH),   NAME(O_NONBLOCK), NAME(O_TMPFILE), NAME(O_DIRECTORY),
    {0, "O_RDONLY"},  {0, NULL}};
static const struct name message_flags[] = {
    NAME(MSG_PEEK), NAME(MSG_TRUNC), NAME(MSG_DONTWAIT), NAME(MSG_NOSIGNAL), {0, NULL}};
static const struct name directions[] = {NAME(SHUT_RDWR), NAME(SHUT_WR), NAME(SHUT_RD), {0, NULL}};
static const struct name origins[] = {NAME(SEEK_END), NAME(SEEK_CUR), NAME(SEEK_SET), {0, NULL}};
static const struct name allocation_modes[] = {
    NAME(FALLOC_FL_KEEP_SIZE), NAME(FALLOC_FL_PUNCH_HOLE), {0, NULL}};

static const struct {
    const char *name;
    unsigned traits;
    const struct name *flags;
} calls[CALL_COUNT] = {
    [CALL_OPEN] = {"open", MAKES_HANDLE | HAS_PATH | HAS_DEADLINE, open_flags},
    [CALL_ADOPT] = {"adopt_opened", MAKES_HANDLE | HAS_PATH, open_flags},
    [CALL_ADOPT_DUP] = {"adopt_dup", MAKES_HANDLE | HAS_OTHER, NULL},
    [CALL_CLOSE] = {"close", 0, NULL},
    [CALL_READ] = {"read", READS | HAS_LENGTH | HAS_DEADLINE, NULL},
    [CALL_READV] = {"readv", READS | HAS_VECTOR | HAS_DEADLINE, NULL},
    [CALL_PREAD] = {"pread", READS | HAS_LENGTH | HAS_OFFSET | HAS_DEADLINE, NULL},
    [CALL_RECVMSG] = {"recvmsg", READS | HAS_VECTOR | HAS_DEADLINE, message_flags},
    [CALL_WRITE] = {"write", WRITES | HAS_LENGTH | HAS_DEADLINE, NULL},
    [CALL_WRITEV] = {"writev", WRITES | HAS_VECTOR | HAS_DEADLINE, NULL},
    [CALL_PWRITE] = {"pwrite", WRITES | HAS_LENGTH | HAS_OFFSET | HAS_DEADLINE, NULL},
    [CALL_SENDMSG] = {"sendmsg", WRITES | HAS_VECTOR | HAS_DEADLINE, message_flags},
    [CALL_FSYNC] = {"fsync", HAS_DEADLINE, NULL},
    [CALL_TRANSFER] = {"transfer", WRITES | HAS_OTHER | HAS_LENGTH | HAS_DEADLINE, NULL},
    [CALL_SHUTDOWN] = {"shutdown", HAS_DEADLINE, directions},
    [CALL_RELAY] = {"relay", HAS_VECTOR, NULL},
    [CALL_FLOOD] = {"flood", HAS_VECTOR | HAS_DEADLINE, NULL},
    [CALL_LSEEK] = {"lseek", GOES_BESIDE | HAS_OFFSET, origins},
    [CALL_FTRUNCATE] = {"ftruncate", GOES_BESIDE | HAS_OFFSET, NULL},
    [CALL_FALLOCATE] = {"fallocate", GOES_BESIDE | HAS_LENGTH | HAS_OFFSET, allocation_modes},
    [CALL_DROP_CACHE] = {"drop_cache", GOES_BESIDE | HAS_LENGTH | HAS_OFFSET, NULL},
    [CALL_TOGGLE_FLAG] = {"toggle_flag", GOES_BESIDE, open_flags},
    [CALL_RESET_ON_CLOSE] = {"reset_on_close", GOES_BESIDE, NULL},
    [CALL_LIMIT_SIZE] = {"limit_size", GOES_BESIDE | HAS_NO_HANDLE | HAS_LENGTH, NULL},
    [CALL_LEAVE_SPACE] = {"leave_space", GOES_BESIDE | HAS_NO_HANDLE | HAS_LENGTH, NULL},
};

bool step_has(const struct step *step, enum trait traits)
{
    return (calls[step->call].traits & traits) != 0;
}

size_t step_length(const struct step *step)
{
    size_t length = 0;
    for (unsigned i = 0; i < step->pieces; i++)
        length += step->lengths[i];
    return length;
}

static void print_flags(FILE *out, const struct name *name, int flags)
{
    const char *separator = " ";
    for (int left = flags; name->text; name++) {
        if (name->value ? (left & name->value) != name->value : flags != 0)
            continue;
        fprintf(out, "%s%s", separator, name->text);
        separator = "|";
        left &= ~name->value;
    }
}

void step_print(FILE *out, const struct step *step)
{
    static const char *const deadlines[] = {"nowait", "briefly", "patiently", "forever"};
    fputs(calls[step->call].name, out);
    if (!step_has(step, HAS_NO_HANDLE))
        fprintf(out, " #%u", step->slot);
    if (step_has(step, HAS_OTHER))
        fprintf(out, " from #%u", step->other);
    if (step_has(step, HAS_PATH))
        fprintf(out, " \"%s\"", step->path);
    if (step_has(step, HAS_LENGTH))
        fprintf(out, " %zu", step->lengths[0]);
    if (step_has(step, HAS_VECTOR)) {
        fputs(" [", out);
        for (unsigned i = 0; i < step->pieces; i++)
            fprintf(out, "%s%zu", i > 0 ? " " : "", step->lengths[i]);
        fputs("]", out);
    }
    if (step->skew > 0)
        fprintf(out, " skewed by %u", step->skew);
    if (step_has(step, HAS_OFFSET))
        fprintf(out, " at %jd", (intmax_t)step->offset);
    if (calls[step->call].flags)
        print_flags(out, calls[step->call].flags, step->flags);
    if (step_has(step, HAS_DEADLINE))
        fprintf(out, " %s", deadlines[step->patience]);
    if (step->starts_early)
        fputs(" (begun first, if the step above wakes it)", out);
}
