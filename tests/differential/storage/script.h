/*
 * The differential test of <twill/file.h>. A script is a list of calls on the names in one folder.
 * It is played as system calls and through twill, and every result must match.
 *
 * A script looks at files only through its own calls, and ends by listing and reading all that it
 * can name. So it needs no descriptor, and a simulated host can play it too:
 *
 *     script_make(&script, number, false);
 *     script_expect(&script, &expected);
 *     script_play(&script, twill_player, "/an/empty/folder", &got);   on the host
 *     script_check(&script, &expected, &got);
 */
#ifndef TWILL_TESTS_DIFFERENTIAL_STORAGE_SCRIPT_H
#define TWILL_TESTS_DIFFERENTIAL_STORAGE_SCRIPT_H

#include <sys/stat.h>

#include <twill.h>

enum verb {
    /* On the handle in a slot. */
    DO_CLOSE,
    DO_READV,
    DO_WRITEV,
    DO_PREADV,
    DO_PWRITEV,
    DO_FSYNC,
    DO_FDATASYNC,
    DO_FALLOCATE,
    DO_FTRUNCATE,
    DO_FSTAT,
    DO_FLOCK,
    /* On a path. */
    DO_OPEN,
    DO_TRUNCATE,
    DO_STAT,
    DO_RENAME,
    DO_LINK,
    DO_UNLINK,
    DO_MKDIR,
    DO_RMDIR,
    DO_LIST,
    DO_SYNC_DIRECTORY,
    DO_REPLACE,
    VERB_COUNT
};

enum { SCRIPT_SLOTS = 4, MOST_LINES = 256, MOST_BUFFERS = 3, LONGEST_BUFFER = 16 << 10 };

struct line {
    enum verb verb;
    unsigned slot;
    const char *path;
    const char *new_path;
    int flags;
    mode_t mode;
    off_t at;
    off_t length;
    size_t sizes[MOST_BUFFERS];
    int buffers;
};

struct script {
    size_t number;
    bool has_links; /* "link" leads to "a", and "d/link" to "../b"; only for a real folder */
    size_t length;
    struct line lines[MOST_LINES];
};

struct answer {
    ssize_t result;
    uint64_t digest; /* of the bytes, status or names that came with it */
};

struct answers {
    struct answer to[MOST_LINES];
};

struct slot {
    bool is_open;
    bool has_shared_lock; /* for the kernel's player, as is fd */
    int fd;
    twill_io *io;
};

/* A line, with the paths, buffers and handle of one performance. */
struct cue {
    const struct line *line;
    struct slot *slot;
    char path[512];
    char new_path[512];
    struct iovec vector[MOST_BUFFERS];
    struct stat status;
    uint64_t digest;
};

/* Makes the call, and returns its count or a negative error. */
typedef ssize_t player_fn(struct cue *cue);

player_fn kernel_player;
player_fn twill_player;

/* It depends only on the test's seed and its arguments. */
void script_make(struct script *script, size_t number, bool has_links);
void line_print(const struct line *line);

/* `folder` is empty. Afterwards every handle is closed. One script is played at a time. */
void script_play(const struct script *script, player_fn *player, const char *folder,
                 struct answers *out);
/* The same in a real folder of its own, which it then removes. */
void script_play_in_scratch(const struct script *script, player_fn *player, struct answers *out);

static inline void script_expect(const struct script *script, struct answers *out)
{
    script_play_in_scratch(script, kernel_player, out);
}

/* At the first difference, it prints the script so far and fails the test. */
void script_check(const struct script *script, const struct answers *expected,
                  const struct answers *got);

/* For a player's DO_LIST, in the order of the names. */
void cue_note_entry(struct cue *cue, const char *name, unsigned char type);

#endif
