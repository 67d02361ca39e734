/* The calls of <twill/file.h> that check their arguments and make one request, and the syncs. */
#include <fcntl.h>
#include <stdlib.h>

#include "core/sched/observe.h"
#include "io/file/listing.h"
#include "io/file/route.h"

/* RENAME_EXCHANGE, which not every C library has. Only RENAME_NOREPLACE is below it. */
enum { HIGHEST_RENAME_FLAG = 2 };

int twill_fsync(twill_io *io, twill_time deadline)
{
    return (int)route_to_file(io, &(struct file_request){.verb = FILE_SYNC}, deadline);
}

int twill_fdatasync(twill_io *io, twill_time deadline)
{
    return (int)route_to_file(io, &(struct file_request){.verb = FILE_SYNC_DATA}, deadline);
}

int twill_fallocate(twill_io *io, int mode, off_t at, off_t length, twill_time deadline)
{
    const struct file_request request = {FILE_ALLOCATE, .flags = mode, .at = at, .length = length};
    return at < 0 || length <= 0 ? -EINVAL : (int)route_to_file(io, &request, deadline);
}

int twill_ftruncate(twill_io *io, off_t length, twill_time deadline)
{
    const struct file_request request = {FILE_TRUNCATE, .length = length};
    return length < 0 ? -EINVAL : (int)route_to_file(io, &request, deadline);
}

int twill_truncate(const char *path, off_t length, twill_time deadline)
{
    const struct file_request request = {PATH_TRUNCATE, .path = path, .length = length};
    return length < 0 ? -EINVAL : (int)route_to_path(&request, deadline);
}

int twill_fstat(twill_io *io, struct stat *out, twill_time deadline)
{
    const struct file_request request = {FILE_STAT, .status = out};
    return out ? (int)route_to_file(io, &request, deadline) : -EINVAL;
}

int twill_stat(const char *path, struct stat *out, twill_time deadline)
{
    const struct file_request request = {PATH_STAT, .path = path, .status = out};
    return out ? (int)route_to_path(&request, deadline) : -EINVAL;
}

int twill_rename(const char *from, const char *to, unsigned flags, twill_time deadline)
{
    const struct file_request request = {PATH_RENAME, .flags = (int)flags, .path = from,
                                         .new_path = to};
    return to && flags <= HIGHEST_RENAME_FLAG ? (int)route_to_path(&request, deadline) : -EINVAL;
}

int twill_link(const char *from, const char *to, twill_time deadline)
{
    const struct file_request request = {PATH_LINK, .path = from, .new_path = to};
    return to ? (int)route_to_path(&request, deadline) : -EINVAL;
}

int twill_unlink(const char *path, twill_time deadline)
{
    return (int)route_to_path(&(struct file_request){PATH_UNLINK, .path = path}, deadline);
}

int twill_mkdir(const char *path, mode_t mode, twill_time deadline)
{
    const struct file_request request = {PATH_MKDIR, .path = path, .mode = mode};
    return (int)route_to_path(&request, deadline);
}

int twill_rmdir(const char *path, twill_time deadline)
{
    return (int)route_to_path(&(struct file_request){PATH_RMDIR, .path = path}, deadline);
}

ssize_t twill_list_directory(twill_directory_entry **out, const char *path, twill_time deadline)
{
    struct listing listing = {0};
    const struct file_request request = {PATH_LIST, .path = path, .listing = &listing};
    const ssize_t count = out ? route_to_path(&request, deadline) : -EINVAL;
    if (count >= 0) {
        hook_object_created(listing.entries, free);
        *out = listing.entries;
    }
    return count;
}

void twill_directory_free(twill_directory_entry *entries)
{
    if (entries)
        hook_object_freed(entries);
    free(entries);
}

int twill_sync_directory(const char *path, twill_time deadline)
{
    twill_io *directory;
    int error = twill_open(&directory, path, O_RDONLY | O_DIRECTORY, 0, deadline);
    if (error)
        return error;
    error = twill_fsync(directory, deadline);
    (void)twill_close(directory);
    return error;
}
