/* Choosing a script's lines, and printing them. */
#include "script.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "support/test.h"

#define PICK(rng, choices) ((choices)[test_rng_below(rng, COUNT_OF(choices))])

#define X16 "xxxxxxxxxxxxxxxx"
#define X240 X16 X16 X16 X16 X16 X16 X16 X16 X16 X16 X16 X16 X16 X16 X16
#define LONGEST_NAME X240 "xxxxxxxxxxxxxxx"

enum { RANDOM_LINES = 120 };

static const struct {
    const char *name;
    unsigned weight;
} verbs[VERB_COUNT] = {
    [DO_CLOSE] = {"close", 2},
    [DO_READV] = {"readv", 4},
    [DO_WRITEV] = {"writev", 5},
    [DO_PREADV] = {"preadv", 5},
    [DO_PWRITEV] = {"pwritev", 6},
    [DO_FSYNC] = {"fsync", 1},
    [DO_FDATASYNC] = {"fdatasync", 1},
    [DO_FALLOCATE] = {"fallocate", 4},
    [DO_FTRUNCATE] = {"ftruncate", 3},
    [DO_FSTAT] = {"fstat", 4},
    [DO_FLOCK] = {"flock", 10},
    [DO_OPEN] = {"open", 14},
    [DO_TRUNCATE] = {"truncate", 3},
    [DO_STAT] = {"stat", 4},
    [DO_RENAME] = {"rename", 9},
    [DO_LINK] = {"link", 5},
    [DO_UNLINK] = {"unlink", 4},
    [DO_MKDIR] = {"mkdir", 3},
    [DO_RMDIR] = {"rmdir", 3},
    [DO_LIST] = {"list", 3},
    [DO_SYNC_DIRECTORY] = {"sync_directory", 1},
    [DO_REPLACE] = {"replace_file", 2},
};

static const char *const file_names[] = {"a", "a", "b", "d/a", "link"};
static const char *const directory_names[] = {"d", "e", "d/e"};
static const char *const all_names[] = {".",
                                        "a",
                                        "b",
                                        "d",
                                        "e",
                                        "d/a",
                                        "d/e",
                                        "e/a",
                                        "d/e/a",
                                        "a/x",
                                        "a/",
                                        "d/",
                                        "d/.",
                                        "d/../b",
                                        "link",
                                        "d/link",
                                        "\xff\n \x01",
                                        LONGEST_NAME,
                                        LONGEST_NAME "x"};

static enum verb pick_verb(struct test_rng *rng)
{
    unsigned total = 0;
    for (size_t i = 0; i < VERB_COUNT; i++)
        total += verbs[i].weight;
    size_t verb = 0;
    for (unsigned left = test_rng_below(rng, total); left >= verbs[verb].weight; verb++)
        left -= verbs[verb].weight;
    return (enum verb)verb;
}

static const char *pick_path(struct test_rng *rng, enum verb verb)
{
    if (test_rng_one_in(rng, 4))
        return PICK(rng, all_names);
    const bool wants_directory = (verb >= DO_MKDIR && verb <= DO_SYNC_DIRECTORY) ||
                                 (verb == DO_RENAME && test_rng_one_in(rng, 3));
    return wants_directory ? PICK(rng, directory_names) : PICK(rng, file_names);
}

static int pick_flags(struct test_rng *rng, enum verb verb)
{
    static const int opens[] = {O_RDWR | O_CREAT,
                                O_RDWR | O_CREAT,
                                O_RDWR | O_CREAT | O_APPEND,
                                O_RDWR | O_CREAT | O_EXCL,
                                O_WRONLY | O_CREAT | O_TRUNC,
                                O_RDWR,
                                O_RDONLY,
                                O_RDONLY | O_DIRECTORY};
    static const int locks[] = {LOCK_SH, LOCK_SH, LOCK_EX, LOCK_EX, LOCK_UN, LOCK_SH | LOCK_EX};
    static const int renames[] = {0, 0, 0, 0, 1, 1, 2, 2, 3};
    static const int allocations[] = {0, 0, FALLOC_FL_KEEP_SIZE, FALLOC_FL_PUNCH_HOLE,
                                      FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE};
    switch (verb) {
    case DO_OPEN:
        return PICK(rng, opens);
    case DO_FLOCK:
        return PICK(rng, locks) | LOCK_NB;
    case DO_RENAME:
        return PICK(rng, renames);
    default:
        return verb == DO_FALLOCATE ? PICK(rng, allocations) : 0;
    }
}

static off_t pick_size(struct test_rng *rng)
{
    static const off_t edges[] = {0, 1, 511, 512, 513, 4095, 4096, 4097, 8192};
    return test_rng_one_in(rng, 2) ? PICK(rng, edges) : test_rng_below(rng, 6000);
}

static struct line pick_line(struct test_rng *rng)
{
    struct line line = {.verb = pick_verb(rng)};
    line.slot = test_rng_below(rng, SCRIPT_SLOTS);
    line.path = pick_path(rng, line.verb);
    line.new_path = pick_path(rng, line.verb);
    line.flags = pick_flags(rng, line.verb);
    line.mode = (test_rng_one_in(rng, 2) ? 0600 : 0644) | (line.verb == DO_MKDIR ? 0100 : 0);
    line.at = test_rng_one_in(rng, 20) ? -2 : pick_size(rng);
    line.length = test_rng_one_in(rng, 20) ? -1 : pick_size(rng);
    line.buffers = 1 + (int)test_rng_below(rng, MOST_BUFFERS);
    /* The first is never empty, as emulators refuse a call for no bytes in ways of their own. */
    for (int i = 0; i < line.buffers; i++)
        line.sizes[i] = (size_t)pick_size(rng) + (i == 0);
    return line;
}

static void add(struct script *script, struct line line)
{
    CHECK(script->length < MOST_LINES);
    script->lines[script->length++] = line;
}

static void add_inspection_of_slot(struct script *script, unsigned slot)
{
    add(script, (struct line){DO_FSTAT, .slot = slot});
    add(script, (struct line){DO_PREADV, .slot = slot, .buffers = MOST_BUFFERS,
                              .sizes = {LONGEST_BUFFER, LONGEST_BUFFER, LONGEST_BUFFER}});
    add(script, (struct line){DO_CLOSE, .slot = slot});
}

void script_make(struct script *script, size_t number, bool has_links)
{
    struct test_rng rng = test_rng_new(number);
    script->number = number;
    script->has_links = has_links;
    script->length = 0;
    add(script, (struct line){DO_MKDIR, .path = "d", .mode = 0755});
    while (script->length < RANDOM_LINES)
        add(script, pick_line(&rng));
    for (unsigned slot = 0; slot < SCRIPT_SLOTS; slot++)
        add_inspection_of_slot(script, slot);
    for (size_t i = 0; i < COUNT_OF(all_names); i++) {
        add(script, (struct line){DO_LIST, .path = all_names[i]});
        add(script, (struct line){DO_OPEN, .path = all_names[i], .flags = O_RDONLY});
        add_inspection_of_slot(script, 0);
    }
}

void line_print(const struct line *line)
{
    const enum verb verb = line->verb;
    fprintf(stderr, "  %s", verbs[verb].name);
    if (verb <= DO_OPEN)
        fprintf(stderr, " #%u", line->slot);
    if (verb >= DO_OPEN)
        fprintf(stderr, " \"%s\"", line->path);
    if (verb == DO_RENAME || verb == DO_LINK)
        fprintf(stderr, " \"%s\"", line->new_path);
    if (line->flags)
        fprintf(stderr, " flags %#x", (unsigned)line->flags);
    if (verb == DO_PREADV || verb == DO_PWRITEV || verb == DO_FALLOCATE)
        fprintf(stderr, " at %jd", (intmax_t)line->at);
    if (verb == DO_FALLOCATE || verb == DO_FTRUNCATE || verb == DO_TRUNCATE)
        fprintf(stderr, " length %jd", (intmax_t)line->length);
    for (int i = 0; verb >= DO_READV && verb <= DO_PWRITEV && i < line->buffers; i++)
        fprintf(stderr, " %zu", line->sizes[i]);
}
