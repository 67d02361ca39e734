/*
 * Files and directories, beyond the opening, reading, writing and twill_fsync of <twill/io.h>.
 *
 * Each call gives the result of the system call that it is named for, and holds no worker. One that
 * has begun runs to its end, so after -ETIMEDOUT, -ECANCELED or -EINTR nothing has changed. On a
 * fiber, TWILL_NOWAIT gives -ETIMEDOUT for what needs a helper thread. A call on a handle gives
 * -EBADF after an abort, and does not queue behind other calls.
 *
 * The constants are the system's own, from <dirent.h>, <fcntl.h>, <stdio.h> and <sys/file.h>.
 */
#ifndef TWILL_FILE_H
#define TWILL_FILE_H

#include <twill/io.h>

TWILL_BEGIN_DECLS

/** twill_pread into up to IOV_MAX buffers, any of which may be empty. */
TWILL_API ssize_t twill_preadv(twill_io *io, const struct iovec *v, int n, off_t at,
                               twill_time deadline);

/** twill_pwrite from up to IOV_MAX buffers, any of which may be empty. */
TWILL_API ssize_t twill_pwritev(twill_io *io, const struct iovec *v, int n, off_t at,
                                twill_time deadline);

/**
 * twill_fsync, less what is not needed to read the data back, such as the file's times. After an
 * error from either, such as -EIO or -ENOSPC, what was written since the last good sync may be
 * lost, even if a later sync succeeds.
 */
TWILL_API int twill_fdatasync(twill_io *io, twill_time deadline);

/**
 * Reserves space for a range, or does what `mode` says, as fallocate(2). Among its errors are
 * -ENOSPC, and -EOPNOTSUPP from a file system that lacks the mode.
 */
TWILL_API int twill_fallocate(twill_io *io, int mode, off_t at, off_t length, twill_time deadline);

/** Cuts a file, or extends it with zeros. -EINVAL unless it is a regular file, open to write. */
TWILL_API int twill_ftruncate(twill_io *io, off_t length, twill_time deadline);

/** twill_ftruncate by name, with the errors of truncate(2). */
TWILL_API int twill_truncate(const char *path, off_t length, twill_time deadline);

/** Describes an open file, as fstat(2). -EINVAL for a handle made by twill_io_new. */
TWILL_API int twill_fstat(twill_io *io, struct stat *out, twill_time deadline);

/** Describes what a path leads to, following symbolic links, with the errors of stat(2). */
TWILL_API int twill_stat(const char *path, struct stat *out, twill_time deadline);

/**
 * Renames atomically, with the errors of renameat2(2). `flags` is 0, RENAME_NOREPLACE or
 * RENAME_EXCHANGE. Like any change of names, it is durable once the directories have been synced.
 */
TWILL_API int twill_rename(const char *from, const char *to, unsigned flags, twill_time deadline);

/** Gives a file one more name, with the errors of link(2), such as -EEXIST. */
TWILL_API int twill_link(const char *from, const char *to, twill_time deadline);

/** Removes a name, with the errors of unlink(2), such as -EISDIR. */
TWILL_API int twill_unlink(const char *path, twill_time deadline);

/** Makes one directory, with the errors of mkdir(2), such as -EEXIST. */
TWILL_API int twill_mkdir(const char *path, mode_t mode, twill_time deadline);

/** Removes an empty directory, with the errors of rmdir(2), such as -ENOTEMPTY. */
TWILL_API int twill_rmdir(const char *path, twill_time deadline);

/** One name in a directory. */
typedef struct twill_directory_entry {
    const char *name;
    unsigned char type; /* DT_REG, DT_DIR, DT_LNK and so on */
} twill_directory_entry;

/**
 * Sets *out to a directory's entries, in the order of strcmp and without "." and "..". One with a
 * NULL name follows the last. A name that comes or goes meanwhile may or may not be listed.
 *
 * Returns the count; or -ENOMEM or an error of opendir(3) or readdir(3), with *out left alone.
 */
TWILL_API ssize_t twill_list_directory(twill_directory_entry **out, const char *path,
                                       twill_time deadline);

/** Frees what twill_list_directory gave, names and all. NULL is allowed. */
TWILL_API void twill_directory_free(twill_directory_entry *entries);

/**
 * Makes the names in a directory durable: those created, renamed and removed. It has the errors of
 * twill_open, such as -ENOTDIR, and of twill_fsync.
 */
TWILL_API int twill_sync_directory(const char *path, twill_time deadline);

/**
 * Takes or gives up a file's advisory lock, as flock(2): LOCK_SH, LOCK_EX or LOCK_UN. It waits
 * until the deadline and can be cancelled; with LOCK_NB it gives -EWOULDBLOCK instead. LOCK_UN
 * heeds neither. Closing the handle unlocks too.
 *
 * As in flock(2), going from LOCK_SH to LOCK_EX gives up the shared lock first. If the call fails
 * it takes that back, and gives -ENOLCK if it cannot.
 */
TWILL_API int twill_flock(twill_io *io, int operation, twill_time deadline);

/**
 * Makes a file hold exactly these bytes, atomically and durably, by renaming a temporary over it.
 * A file that exists keeps its permissions, and its owner where that is allowed; a new one gets
 * `mode`, less the umask. A symbolic link is followed, and stays.
 *
 * Returns 0; -EISDIR or -EINVAL if the path names a directory or a special file; or the error of a
 * step. The old contents then remain, unless it was the last step, syncing the directory: the new
 * ones are then in place, and a crash may undo that. Only a crash, or a disk that refuses to remove
 * it, leaves the temporary behind, as ".twill-*.tmp" beside the file.
 */
TWILL_API int twill_replace_file(const char *path, const void *bytes, size_t n, mode_t mode,
                                 twill_time deadline);

TWILL_END_DECLS

#endif
