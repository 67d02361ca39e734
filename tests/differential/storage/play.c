/* Playing a script, and comparing what came of it. */
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../buffers.h"
#include "../outcome.h"
#include "script.h"
#include "support/test.h"

/* The result of a line that needs a handle, and finds its slot empty. */
enum { SKIPPED = -100000 };

void cue_note_entry(struct cue *cue, const char *name, unsigned char type)
{
    cue->digest = digest_bytes(digest_bytes(cue->digest, name, strlen(name) + 1), &type, 1);
}

/* What a directory's size and count of links mean is up to the file system. */
static uint64_t digest_status(const struct stat *status)
{
    const bool is_file = S_ISREG(status->st_mode);
    const uint64_t fields[] = {status->st_mode, is_file ? (uint64_t)status->st_size : 0,
                               is_file ? status->st_nlink : 0};
    return digest_bytes(0, fields, sizeof fields);
}

static void prepare(struct cue *cue, const char *folder, size_t index)
{
    static unsigned char bytes[MOST_BUFFERS][LONGEST_BUFFER];
    const struct line *const line = cue->line;
    snprintf(cue->path, sizeof cue->path, "%s/%s", folder, line->path ? line->path : "");
    snprintf(cue->new_path, sizeof cue->new_path, "%s/%s", folder,
             line->new_path ? line->new_path : "");
    for (int i = 0; i < line->buffers; i++) {
        cue->vector[i] = (struct iovec){bytes[i], line->sizes[i]};
        for (size_t at = 0; at < line->sizes[i]; at++)
            bytes[i][at] = (unsigned char)(1 + (at + 7 * index + 31 * (size_t)i) % 251);
    }
}

static struct answer play_line(player_fn *player, struct cue *cue)
{
    const enum verb verb = cue->line->verb;
    if (verb < DO_OPEN && !cue->slot->is_open)
        return (struct answer){.result = SKIPPED};
    const struct slot before = *cue->slot;
    const ssize_t result = player(cue);
    if (verb == DO_OPEN && result == 0 && before.is_open) {
        struct slot replaced = before;
        CHECK_OK(
            player(&(struct cue){.line = &(struct line){.verb = DO_CLOSE}, .slot = &replaced}));
    }
    if (verb == DO_CLOSE || (verb == DO_OPEN && result == 0))
        cue->slot->is_open = verb == DO_OPEN;
    if ((verb == DO_STAT || verb == DO_FSTAT) && result == 0)
        cue->digest = digest_status(&cue->status);
    for (int i = 0; (verb == DO_READV || verb == DO_PREADV) && i < cue->line->buffers; i++)
        cue->digest = digest_bytes(cue->digest, cue->vector[i].iov_base, cue->vector[i].iov_len);
    return (struct answer){result, cue->digest};
}

void script_play(const struct script *script, player_fn *player, const char *folder,
                 struct answers *out)
{
    struct slot slots[SCRIPT_SLOTS] = {0};
    for (size_t i = 0; i < script->length; i++) {
        struct cue cue = {.line = &script->lines[i], .slot = &slots[script->lines[i].slot]};
        prepare(&cue, folder, i);
        out->to[i] = play_line(player, &cue);
        if (i == 0 && script->has_links) {
            snprintf(cue.path, sizeof cue.path, "%s/link", folder);
            CHECK_OK(symlink("a", cue.path));
            snprintf(cue.path, sizeof cue.path, "%s/d/link", folder);
            CHECK_OK(symlink("../b", cue.path));
        }
    }
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

/* It is one level down, as a link that is renamed may come to lead to "../b". */
void script_play_in_scratch(const struct script *script, player_fn *player, struct answers *out)
{
    char scratch[] = "/tmp/twill-storage-XXXXXX";
    char folder[sizeof scratch + 8];
    CHECK(mkdtemp(scratch));
    snprintf(folder, sizeof folder, "%s/play", scratch);
    const mode_t mask = umask(022);
    CHECK_OK(mkdir(folder, 0755));
    script_play(script, player, folder, out);
    umask(mask);
    CHECK_OK(nftw(scratch, remove_one, 16, FTW_DEPTH | FTW_PHYS));
}

void script_check(const struct script *script, const struct answers *expected,
                  const struct answers *got)
{
    size_t at = 0;
    while (at < script->length && expected->to[at].result == got->to[at].result &&
           expected->to[at].digest == got->to[at].digest)
        at++;
    if (at == script->length)
        return;
    for (size_t i = 0; i <= at; i++) {
        if (expected->to[i].result == SKIPPED)
            continue;
        line_print(&script->lines[i]);
        fputs(" = ", stderr);
        result_print(stderr, expected->to[i].result);
        fputs("\n", stderr);
    }
    fputs("  but through twill the last of these gave ", stderr);
    result_print(stderr, got->to[at].result);
    fputs(expected->to[at].digest == got->to[at].digest ? "\n" : ", with other data\n", stderr);
    FAIL("twill differs from the system calls in script %zu of TWILL_TEST_SEED=%" PRIu64,
         script->number, test_seed());
}
