/* twill's calls, made wherever the caller is: on a fiber, a plain thread or a simulated host. */
#include "script.h"
#include "support/test.h"

static ssize_t list(struct cue *cue)
{
    twill_directory_entry *entries = NULL;
    const ssize_t count = twill_list_directory(&entries, cue->path, TWILL_FOREVER);
    for (ssize_t i = 0; i < count; i++)
        cue_note_entry(cue, entries[i].name, entries[i].type);
    CHECK(count < 0 ? !entries : !entries[count].name);
    twill_directory_free(entries);
    return count;
}

static ssize_t call_on_handle(struct cue *cue)
{
    const struct line *const line = cue->line;
    twill_io *const io = cue->slot->io;
    switch (line->verb) {
    case DO_CLOSE:
        return twill_close(io);
    case DO_READV:
        return twill_readv(io, cue->vector, line->buffers, TWILL_FOREVER);
    case DO_WRITEV:
        return twill_writev(io, cue->vector, line->buffers, TWILL_FOREVER);
    case DO_PREADV:
        return twill_preadv(io, cue->vector, line->buffers, line->at, TWILL_FOREVER);
    case DO_PWRITEV:
        return twill_pwritev(io, cue->vector, line->buffers, line->at, TWILL_FOREVER);
    case DO_FSYNC:
        return twill_fsync(io, TWILL_FOREVER);
    case DO_FDATASYNC:
        return twill_fdatasync(io, TWILL_FOREVER);
    case DO_FALLOCATE:
        return twill_fallocate(io, line->flags, line->at, line->length, TWILL_FOREVER);
    case DO_FTRUNCATE:
        return twill_ftruncate(io, line->length, TWILL_FOREVER);
    case DO_FSTAT:
        return twill_fstat(io, &cue->status, TWILL_FOREVER);
    default:
        return twill_flock(io, line->flags, TWILL_FOREVER);
    }
}

ssize_t twill_player(struct cue *cue)
{
    const struct line *const line = cue->line;
    switch (line->verb) {
    case DO_OPEN:
        return twill_open(&cue->slot->io, cue->path, line->flags, line->mode, TWILL_FOREVER);
    case DO_TRUNCATE:
        return twill_truncate(cue->path, line->length, TWILL_FOREVER);
    case DO_STAT:
        return twill_stat(cue->path, &cue->status, TWILL_FOREVER);
    case DO_RENAME:
        return twill_rename(cue->path, cue->new_path, (unsigned)line->flags, TWILL_FOREVER);
    case DO_LINK:
        return twill_link(cue->path, cue->new_path, TWILL_FOREVER);
    case DO_UNLINK:
        return twill_unlink(cue->path, TWILL_FOREVER);
    case DO_MKDIR:
        return twill_mkdir(cue->path, line->mode, TWILL_FOREVER);
    case DO_RMDIR:
        return twill_rmdir(cue->path, TWILL_FOREVER);
    case DO_LIST:
        return list(cue);
    case DO_SYNC_DIRECTORY:
        return twill_sync_directory(cue->path, TWILL_FOREVER);
    case DO_REPLACE:
        return twill_replace_file(cue->path, cue->vector[0].iov_base, cue->vector[0].iov_len,
                                  line->mode, TWILL_FOREVER);
    default:
        return call_on_handle(cue);
    }
}
