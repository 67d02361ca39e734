/*
 * The log's file is a series of checksummed records, and is only ever appended to. A record
 * overrides earlier ones: a vote replaces the last vote, and an entry all from its index on.
 */
#include "log.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

enum { VOTE_RECORD = 1, ENTRY_RECORD };
enum { RECORDS_PER_WRITE = 64 };

struct record {
    uint64_t checksum; /* of the rest */
    uint32_t type;
    uint32_t voted_for;
    uint64_t index;
    struct log_entry entry; /* a vote uses only the term */
};

static uint64_t checksum_of(const struct record *record)
{
    uint64_t words[sizeof *record / sizeof(uint64_t)];
    memcpy(words, record, sizeof words);
    uint64_t sum = 1;
    for (size_t i = 1; i < sizeof words / sizeof *words; i++) {
        sum = (sum ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
        sum ^= sum >> 32;
    }
    return sum;
}

uint64_t log_term_at(const struct log *log, uint64_t index)
{
    return index >= 1 && index <= log->last_index ? log->entries[index].term : 0;
}

void log_put(struct log *log, uint64_t index, const struct log_entry *entry)
{
    if (!log->error && index >= log->capacity) {
        struct log_entry *const grown = realloc(log->entries, 2 * index * sizeof *grown);
        if (grown) {
            log->entries = grown;
            log->capacity = 2 * index;
        } else {
            log->error = -ENOMEM;
        }
    }
    if (log->error)
        return;
    log->entries[index] = *entry;
    log->last_index = index;
    if (log->synced_index >= index)
        log->synced_index = index - 1;
}

void log_set_vote(struct log *log, uint64_t term, uint32_t voted_for)
{
    log->current_term = term;
    log->voted_for = voted_for;
    log->is_vote_synced = false;
}

static int append(twill_io *file, struct record *records, size_t count)
{
    for (size_t i = 0; i < count; i++)
        records[i].checksum = checksum_of(&records[i]);
    const size_t size = count * sizeof *records;
    for (size_t done = 0; done < size;) {
        const ssize_t n = twill_write(file, (char *)records + done, size - done, TWILL_FOREVER);
        if (n < 0)
            return (int)n;
        done += (size_t)n;
    }
    return 0;
}

static int write_changes(const struct log *log)
{
    struct record records[RECORDS_PER_WRITE];
    size_t count = 0;
    if (!log->is_vote_synced)
        records[count++] = (struct record){
            .type = VOTE_RECORD, .voted_for = log->voted_for, .entry.term = log->current_term};
    for (uint64_t index = log->synced_index + 1; index <= log->last_index; index++) {
        records[count++] =
            (struct record){.type = ENTRY_RECORD, .index = index, .entry = log->entries[index]};
        if (count == RECORDS_PER_WRITE) {
            const int error = append(log->file, records, count);
            if (error)
                return error;
            count = 0;
        }
    }
    return append(log->file, records, count);
}

int log_sync(struct log *log)
{
    if (log->error || (log->is_vote_synced && log->synced_index == log->last_index))
        return log->error;
    /* No retry: a failed sync may drop the data, and the next then succeeds with nothing to do. */
    if ((log->error = write_changes(log)) ||
        (log->error = twill_fdatasync(log->file, TWILL_FOREVER)))
        return log->error;
    log->is_vote_synced = true;
    log->synced_index = log->last_index;
    return 0;
}

/* Returns false for a record that a crash tore. Neither it nor any after it was acknowledged. */
static bool replay(struct log *log, const struct record *record)
{
    if (record->checksum != checksum_of(record))
        return false;
    if (record->type == VOTE_RECORD)
        log_set_vote(log, record->entry.term, record->voted_for);
    else if (record->type == ENTRY_RECORD && record->index - 1 <= log->last_index)
        log_put(log, record->index, &record->entry);
    else
        return false;
    return true;
}

static int read_back(struct log *log, const char *path)
{
    twill_io *file;
    int error = twill_open(&file, path, O_RDONLY, 0, TWILL_FOREVER);
    if (error)
        return error == -ENOENT ? 0 : error;
    twill_stream *stream = NULL;
    struct record record;
    error = twill_stream_new(&stream, file);
    while (!error) {
        error = twill_stream_read_exactly(stream, &record, sizeof record, TWILL_FOREVER);
        if (!error && !replay(log, &record))
            break;
    }
    twill_stream_free(stream);
    (void)twill_close(file);
    return error == -ENODATA ? 0 : error;
}

static const char *join(char path[PATH_MAX], const char *directory, const char *name)
{
    (void)snprintf(path, PATH_MAX, "%s/%s", directory, name);
    return path;
}

static int claim_directory(struct log *log, const char *directory)
{
    char path[PATH_MAX];
    /* If it is empty, the sync below may have failed, and only a new name would be written out. */
    (void)twill_rmdir(directory, TWILL_FOREVER);
    int error = twill_mkdir(directory, 0700, TWILL_FOREVER);
    if (error && error != -EEXIST)
        return error;
    /* Even if it exists, since the process that made it may have died before this. */
    if ((error = twill_sync_directory(join(path, directory, ".."), TWILL_FOREVER)) ||
        (error = twill_open(&log->lock, join(path, directory, "lock"), O_RDWR | O_CREAT, 0600,
                            TWILL_FOREVER)))
        return error;
    error = twill_flock(log->lock, LOCK_EX | LOCK_NB, TWILL_FOREVER);
    return error == -EWOULDBLOCK ? -EBUSY : error;
}

/*
 * What is read back may be only in the page cache, and if its sync failed, no other sync will write
 * it out. So it is all written to a new file, which also leaves a torn tail behind.
 */
int log_open(struct log *log, const char *directory)
{
    char path[PATH_MAX];
    char new_path[PATH_MAX];
    if (strlen(directory) + sizeof "/log.new" > PATH_MAX)
        return -ENAMETOOLONG;
    int error;
    if ((error = claim_directory(log, directory)) ||
        (error = read_back(log, join(path, directory, "log"))) ||
        (error = twill_open(&log->file, join(new_path, directory, "log.new"),
                            O_WRONLY | O_CREAT | O_TRUNC, 0600, TWILL_FOREVER)) ||
        (error = log_sync(log)) || (error = twill_rename(new_path, path, 0, TWILL_FOREVER)))
        return error;
    return twill_sync_directory(directory, TWILL_FOREVER);
}

void log_close(struct log *log)
{
    (void)twill_close(log->file);
    (void)twill_close(log->lock);
}
