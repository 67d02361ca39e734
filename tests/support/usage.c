#include "usage.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

/* Returns the number after label in a file of /proc, or 0 if its thread has ended. */
static int64_t read_field(const char *path, const char *label)
{
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return 0;
    int64_t value = 0;
    char line[256];
    while (fgets(line, sizeof line, file) != NULL) {
        if (strncmp(line, label, strlen(label)) == 0)
            value = strtoll(line + strlen(label), NULL, 10);
    }
    CHECK_OK(fclose(file));
    return value;
}

static int64_t read_own_size(const char *path, const char *label)
{
    const int64_t kibibytes = read_field(path, label);
    CHECK_GE(kibibytes, 1);
    return kibibytes * 1024;
}

static int64_t sum_over_entries(const char *path, int64_t (*measure)(long entry))
{
    DIR *directory = opendir(path);
    CHECK(directory != NULL);
    int64_t sum = 0;
    for (const struct dirent *entry; (entry = readdir(directory)) != NULL;) {
        if (entry->d_name[0] != '.')
            sum += measure(strtol(entry->d_name, NULL, 10));
    }
    CHECK_OK(closedir(directory));
    return sum;
}

static int64_t one(long entry)
{
    (void)entry;
    return 1;
}

static int64_t switches_unless_caller(long thread)
{
    if (thread == gettid())
        return 0;
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/self/task/%ld/status", thread);
    return read_field(path, "voluntary_ctxt_switches:") +
           read_field(path, "nonvoluntary_ctxt_switches:");
}

int64_t test_open_descriptors(void)
{
    return sum_over_entries("/proc/self/fd", one) - 1; /* less the listing's own */
}

int64_t test_threads(void)
{
    return sum_over_entries("/proc/self/task", one);
}

int64_t test_resident_bytes(void)
{
    /* The exact figure walks the page tables, which takes seconds for a huge process. */
    const int64_t estimate = read_own_size("/proc/self/status", "VmRSS:");
    return estimate > 64 << 20 ? estimate : read_own_size("/proc/self/smaps_rollup", "Rss:");
}

int64_t test_mapped_bytes(void)
{
    return read_own_size("/proc/self/status", "VmSize:");
}

int64_t test_switches_of_other_threads(void)
{
    return sum_over_entries("/proc/self/task", switches_unless_caller);
}
