/* On a disk that fills up and is freed again, every call does what its system call does. */
#include <fcntl.h>

#include "compare.h"
#include "folder.h"
#include "support/test.h"

static const unsigned weights[CALL_COUNT] = {
    [CALL_WRITE] = 10,     [CALL_WRITEV] = 6,    [CALL_PWRITE] = 6,      [CALL_READ] = 2,
    [CALL_PREAD] = 2,      [CALL_FSYNC] = 1,     [CALL_LSEEK] = 3,       [CALL_FTRUNCATE] = 2,
    [CALL_FALLOCATE] = 1,  [CALL_ADOPT_DUP] = 1, [CALL_TOGGLE_FLAG] = 1, [CALL_CLOSE] = 2,
    [CALL_LEAVE_SPACE] = 5};

static const char *const paths[] = {"data", "empty", "empty", "missing", "folder", NULL};

static const struct setting settings[] = {
    {"full_disk", 40, weights, paths, O_CREAT, O_APPEND | O_TRUNC | O_DIRECT | O_SYNC | O_TMPFILE,
     .has_small_disk = true},
};

int main(void)
{
    folder_enter_namespace();
    return compare_all(__FILE__, settings, COUNT_OF(settings));
}
