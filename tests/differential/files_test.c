/* Every call on a file, a directory or a device does what its system call does. */
#include <fcntl.h>

#include "compare.h"
#include "support/test.h"

#define READS_AND_WRITES                                                                      \
    [CALL_READ] = 8, [CALL_READV] = 5, [CALL_PREAD] = 6, [CALL_WRITE] = 8, [CALL_WRITEV] = 5, \
    [CALL_PWRITE] = 6, [CALL_LSEEK] = 6, [CALL_FTRUNCATE] = 1, [CALL_FALLOCATE] = 1,          \
    [CALL_TOGGLE_FLAG] = 2, [CALL_ADOPT_DUP] = 1, [CALL_CLOSE] = 1

static const unsigned mostly_data[CALL_COUNT] = {
    READS_AND_WRITES, [CALL_FSYNC] = 1, [CALL_DROP_CACHE] = 2};
static const unsigned mostly_opens[CALL_COUNT] = {
    READS_AND_WRITES, [CALL_FSYNC] = 2, [CALL_OPEN] = 24, [CALL_ADOPT] = 10};
static const unsigned with_limits[CALL_COUNT] = {
    [CALL_WRITE] = 14,      [CALL_WRITEV] = 8,    [CALL_PWRITE] = 6,    [CALL_READ] = 2,
    [CALL_PREAD] = 1,       [CALL_LSEEK] = 10,    [CALL_FTRUNCATE] = 2, [CALL_FALLOCATE] = 1,
    [CALL_TOGGLE_FLAG] = 1, [CALL_ADOPT_DUP] = 1, [CALL_CLOSE] = 1,     [CALL_LIMIT_SIZE] = 8};
static const unsigned cold_reads[CALL_COUNT] = {
    [CALL_READ] = 3, [CALL_READV] = 3, [CALL_PREAD] = 3, [CALL_LSEEK] = 3, [CALL_DROP_CACHE] = 5};

static const char *const one_file[] = {"data", NULL};
static const char *const two_files[] = {"data", "empty", NULL};
static const char *const all_paths[] = {"data",    "empty",     "folder", "link", "dangling",
                                        "missing", "missing/x", "data/x", NULL};
static const char *const devices[] = {"/dev/null", "/dev/zero", "/dev/full", NULL};

enum {
    EVERY_FLAG = ~0, /* of those that plan.c lists */
    COMMON_FLAGS = O_APPEND | O_TRUNC | O_DIRECT | O_NONBLOCK,
};

static const struct setting settings[] = {
    {"cached_files", 10, mostly_data, two_files, .rare_flags = COMMON_FLAGS},
    {"partly_cached_files", 6, cold_reads, one_file, .rare_flags = O_NONBLOCK},
    {"direct_files", 12, mostly_data, two_files, O_DIRECT, COMMON_FLAGS | O_DSYNC,
     .keeps_to_blocks = true},
    {"every_open_flag", 16, mostly_opens, all_paths, .rare_flags = EVERY_FLAG},
    {"devices", 10, mostly_opens, devices, .rare_flags = EVERY_FLAG},
    {"size_limits", 20, with_limits, two_files, .rare_flags = O_APPEND | O_TRUNC | O_NONBLOCK},
    {"direct_size_limits", 6, with_limits, two_files, O_DIRECT, COMMON_FLAGS,
     .keeps_to_blocks = true},
};

int main(void)
{
    return compare_all(__FILE__, settings, COUNT_OF(settings));
}
