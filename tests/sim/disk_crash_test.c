/* What a crash may do to a simulated disk: all of that happens, and nothing else. */
#include <malloc.h>
#include <stdio.h>

#include "disk_rig.h"

enum { FILE_BYTES = 6 * SECTOR, STEPS = 24 };

/* What the file has held since it was last durable. The last may be that of a call under way. */
struct history {
    bool keeps_all;
    size_t count;
    struct version {
        size_t size;
        char bytes[FILE_BYTES];
    } versions[STEPS + 1];
};

static void change_file(twill_io *file, struct version *next, int step)
{
    const size_t at = draw(FILE_BYTES);
    const size_t n = 1 + draw((uint32_t)(FILE_BYTES - at));
    const uint32_t kind = draw(6);
    if (kind == 0) {
        memset(next->bytes + at, 0, FILE_BYTES - at);
        next->size = at;
        CHECK_OK(twill_ftruncate(file, (off_t)at, TWILL_FOREVER));
    } else if (kind == 1) {
        memset(next->bytes + at, 0, n);
        CHECK_OK(twill_fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)at,
                                 (off_t)n, TWILL_FOREVER));
    } else {
        memset(next->bytes + at, step, n);
        next->size = at + n > next->size ? at + n : next->size;
        CHECK_EQ(write_bytes(file, step, n, (off_t)at), n);
    }
}

static void make_history(void *arg)
{
    struct history *const history = arg;
    twill_io *const file = must_create("file", 0);
    for (int step = 1; step <= STEPS; step++) {
        struct version *const next = &history->versions[history->count++];
        *next = next[-1];
        change_file(file, next, step);
        if (draw(6) == 0) {
            CHECK_OK((draw(2) ? twill_fsync : twill_fdatasync)(file, TWILL_FOREVER));
            history->versions[0] = *next;
            history->count = 1;
        }
    }
}

/* A write that extends a file does so sector by sector. */
static bool has_had_size(const struct history *history, size_t size)
{
    for (const struct version *v = history->versions; v < history->versions + history->count; v++) {
        if (v->size == size ||
            (v > history->versions && size % SECTOR == 0 && v[-1].size < size && size < v->size))
            return true;
    }
    return false;
}

static bool has_had_bytes(const struct history *history, size_t since, const char *bytes, size_t at,
                          size_t n)
{
    for (size_t i = since; i < history->count; i++) {
        if (memcmp(history->versions[i].bytes + at, bytes + at, n) == 0)
            return true;
    }
    return false;
}

static void check_history(void *arg)
{
    struct history *const history = arg;
    char bytes[FILE_BYTES + 1] = "";
    twill_io *const file = must_create("file", 0);
    const size_t size = (size_t)twill_read(file, bytes, sizeof bytes, TWILL_FOREVER);
    CHECK(has_had_size(history, size));
    for (size_t at = 0; at < size; at += SECTOR)
        CHECK(has_had_bytes(history, 0, bytes, at, size - at < SECTOR ? size - at : SECTOR));
    if (history->keeps_all)
        CHECK(has_had_bytes(history, history->count - 1 - (history->count > 1), bytes, 0,
                            FILE_BYTES));
    CHECK_OK(twill_ftruncate(file, FILE_BYTES, TWILL_FOREVER));
    CHECK_EQ(twill_read(file, bytes, sizeof bytes, TWILL_FOREVER), FILE_BYTES - size);
    for (size_t i = 0; i < FILE_BYTES - size; i++)
        CHECK_EQ(bytes[i], 0);
    history->count = 1;
    history->versions[0] = (struct version){.size = 0};
}

static void each_sector_holds_a_version_that_it_had_since_it_was_durable(void)
{
    static struct history history = {.count = 1};
    explore_story((struct story){make_history, check_history, &history, TWILL_CRASH_MACHINE,
                                 .longest = 5 * TWILL_MS},
                  test_scaled(1500));
}

static void a_process_that_crashes_loses_nothing(void)
{
    static struct history history = {.keeps_all = true, .count = 1};
    explore_story((struct story){make_history, check_history, &history, TWILL_CRASH_PROCESS,
                                 .longest = 5 * TWILL_MS},
                  test_scaled(200));
}

enum { LONG_WRITE = 3 * PAGE + 100 };

static void append_without_end(void *unused)
{
    (void)unused;
    twill_io *const file = must_open("file", O_WRONLY | O_CREAT | O_APPEND);
    for (;;)
        CHECK_EQ(write_bytes(file, 1, LONG_WRITE, 0), LONG_WRITE);
}

static void tally_cut_writes(void *cuts)
{
    twill_io *const file = must_create("file", O_APPEND);
    const off_t size = size_of("file");
    if (size % LONG_WRITE != 0) {
        ++*(unsigned *)cuts;
        CHECK_EQ(size % PAGE, 0);
        CHECK_EQ(byte_at(file, size - 1), 1);
    }
    CHECK_EQ(write_bytes(file, 2, 1, 0), 1);
    CHECK_EQ(size_of("file"), size + 1);
}

static void a_process_that_crashes_may_cut_a_write_at_a_page(void)
{
    unsigned cuts = 0;
    explore_story((struct story){append_without_end, tally_cut_writes, &cuts, TWILL_CRASH_PROCESS,
                                 .longest = 200 * TWILL_US},
                  300);
    CHECK(cuts >= 20 && cuts <= 150);
}

enum { INODES = 64, NAMES = 3, PATH_ROOM = 2 * INODES };

/* Sets of inodes are masks of their numbers, in which 0 stands for none. */
struct survey {
    uint64_t found;
    unsigned names_of[INODES];
    nlink_t links_of[INODES]; /* of a file, by stat */
    ino_t meanings[INODES][NAMES];
    char paths[INODES][PATH_ROOM]; /* of a directory */
    ino_t directories[INODES];
    uint32_t directory_count;
};

struct names {
    uint64_t allowed[INODES][NAMES];
    uint64_t awaited[INODES][NAMES]; /* the other directories of its moves, until they are synced */
    uint64_t settled;                /* were durable at the start, and are still there */
    uint64_t linked;
};

static void survey_name(struct survey *survey, ino_t directory, int name)
{
    char path[PATH_ROOM];
    struct stat status;
    CHECK(snprintf(path, sizeof path, "%s/%d", survey->paths[directory], name) < PATH_ROOM);
    if (twill_stat(path, &status, TWILL_FOREVER) != 0)
        return;
    const ino_t inode = survey->meanings[directory][name] = status.st_ino;
    CHECK(inode < INODES);
    survey->found |= UINT64_C(1) << inode;
    survey->names_of[inode]++;
    survey->links_of[inode] = S_ISDIR(status.st_mode) ? 1 : status.st_nlink;
    CHECK_LE(survey->names_of[inode], survey->links_of[inode]);
    if (S_ISDIR(status.st_mode)) {
        memcpy(survey->paths[inode], path, sizeof path);
        survey->directories[survey->directory_count++] = inode;
    }
}

static void take_survey(struct survey *survey)
{
    *survey = (struct survey){.directory_count = 1, .paths = {"."}};
    for (size_t i = 0; i < survey->directory_count; i++) {
        for (int name = 0; name < NAMES; name++)
            survey_name(survey, survey->directories[i], name);
    }
}

struct spot {
    ino_t directory;
    uint32_t name;
};

static struct spot pick_path(char path[PATH_ROOM + 4], const struct survey *survey)
{
    const ino_t directory = survey->directories[draw(survey->directory_count)];
    const uint32_t name = draw(NAMES);
    snprintf(path, PATH_ROOM + 4, "%.127s/%c", survey->paths[directory], '0' + name);
    return (struct spot){directory, name};
}

/* Most of these fail, and change nothing. */
static void change_names(struct names *names, const struct survey *survey, uint32_t kind)
{
    char from[PATH_ROOM + 4];
    char to[PATH_ROOM + 4];
    struct stat status;
    twill_io *file = NULL;
    const struct spot source = pick_path(from, survey);
    const struct spot target = pick_path(to, survey);
    if (kind == 0)
        twill_mkdir(from, 0755, TWILL_FOREVER);
    else if (kind == 1)
        twill_open(&file, from, O_WRONLY | O_CREAT, 0644, TWILL_FOREVER);
    else if (kind == 2 && twill_rmdir(from, TWILL_FOREVER) != 0)
        twill_unlink(from, TWILL_FOREVER);
    else if (kind == 3 && !twill_link(from, to, TWILL_FOREVER) &&
             !twill_stat(to, &status, TWILL_FOREVER))
        names->linked |= UINT64_C(1) << status.st_ino;
    if (kind > 3 && twill_rename(from, to, kind == 4 ? 2 : 0, TWILL_FOREVER) == 0) {
        names->awaited[source.directory][source.name] |= UINT64_C(1) << target.directory;
        names->awaited[target.directory][target.name] |= UINT64_C(1) << source.directory;
    }
    twill_close(file);
}

static void sync_names(struct names *names, const struct survey *survey, ino_t directory)
{
    CHECK_OK(twill_sync_directory(survey->paths[directory], TWILL_FOREVER));
    for (int name = 0; name < NAMES; name++) {
        for (size_t other = 0; other < INODES; other++)
            names->awaited[other][name] &= ~(UINT64_C(1) << directory);
        if (!names->awaited[directory][name])
            names->allowed[directory][name] = UINT64_C(1) << survey->meanings[directory][name];
    }
}

static void shuffle_names(void *arg)
{
    enum { SETUP = 8 };
    static struct survey survey;
    struct names *const names = arg;
    *names = (struct names){.linked = 0};
    take_survey(&survey);
    for (int step = 0; step < 36; step++) {
        change_names(names, &survey, draw(step < SETUP ? 2 : 9));
        take_survey(&survey);
        names->settled = step < SETUP ? survey.found : names->settled & survey.found;
        for (size_t i = 0; i < survey.directory_count; i++) {
            const ino_t directory = survey.directories[i];
            for (int name = 0; name < NAMES; name++)
                names->allowed[directory][name] |= UINT64_C(1) << survey.meanings[directory][name];
            if (step == SETUP - 1 || draw(30) == 0)
                sync_names(names, &survey, directory);
        }
    }
}

static void check_names(void *arg)
{
    static struct survey survey;
    const struct names *const names = arg;
    take_survey(&survey);
    CHECK_EQ(names->settled & ~names->linked & ~survey.found, 0);
    for (size_t inode = 0; inode < INODES; inode++) {
        CHECK_EQ(survey.names_of[inode], survey.links_of[inode]);
        CHECK(survey.names_of[inode] <= 1 || names->linked >> inode & 1);
    }
    for (size_t i = 0; i < survey.directory_count; i++) {
        const ino_t directory = survey.directories[i];
        for (int name = 0; name < NAMES; name++)
            CHECK(names->allowed[directory][name] >> survey.meanings[directory][name] & 1);
    }
}

static void names_make_a_sound_tree_that_has_all_that_was_durable(void)
{
    static struct names names;
    explore_story((struct story){shuffle_names, check_names, &names, .crash = TWILL_CRASH_MACHINE},
                  test_scaled(250));
}

static void move_out_and_remove(void *unused)
{
    (void)unused;
    CHECK_EQ(write_bytes(must_open("tmp/file", O_RDWR | O_CREAT | O_SYNC), 1, 9, 0), 9);
    CHECK_OK(twill_sync_directory("tmp", TWILL_FOREVER));
    CHECK_OK(twill_rename("tmp/file", "file", 0, TWILL_FOREVER));
    CHECK_OK(twill_rmdir("tmp", TWILL_FOREVER));
}

static void find_in_one_place(void *unused)
{
    (void)unused;
    CHECK((size_of("file") == 9) != (size_of("tmp/file") == 9));
}

static void a_removed_directory_does_not_take_along_what_had_left_it(void)
{
    explore_story(
        (struct story){move_out_and_remove, find_in_one_place, .crash = TWILL_CRASH_MACHINE}, 200);
}

/* Counts the runs in which "tmp/file" is not there after the crash. */
struct name_trial {
    const char *synced[2];
    bool remakes;
    unsigned losses;
};

static void sync_as_told(const struct name_trial *trial)
{
    for (size_t i = 0; i < COUNT_OF(trial->synced) && trial->synced[i]; i++)
        CHECK_OK(twill_sync_directory(trial->synced[i], TWILL_FOREVER));
}

static void tally_loss(void *trial)
{
    ((struct name_trial *)trial)->losses += size_of("tmp/file") == -ENOENT;
}

static unsigned losses_in_100(void (*before)(void *), void (*after)(void *),
                              struct name_trial trial)
{
    explore_story((struct story){before, after, &trial, .crash = TWILL_CRASH_MACHINE}, 100);
    return trial.losses;
}

static void create_and_fail_to_sync(void *arg)
{
    const struct name_trial *const trial = arg;
    must_open("tmp/file", O_WRONLY | O_CREAT);
    CHECK_OK(twill_disk_set(twill_host_self(), TWILL_DISK_OPTIONS(.sync_error_percent = 100)));
    CHECK_EQ(twill_sync_directory("tmp", TWILL_FOREVER), -EIO);
    CHECK_OK(twill_disk_set(twill_host_self(), NULL));
    if (trial->remakes)
        CHECK_OK(twill_replace_file("tmp/file", "", 0, 0644, TWILL_FOREVER));
    sync_as_told(trial);
    CHECK_EQ(size_of("tmp/file"), 0);
}

static void a_failed_sync_of_a_directory_cannot_be_retried(void)
{
    const struct name_trial retry = {.synced = {"tmp"}};
    const unsigned losses = losses_in_100(create_and_fail_to_sync, tally_loss, retry);
    CHECK(losses >= 70 && losses < 100);
    const struct name_trial repair = {.remakes = true};
    CHECK_EQ(losses_in_100(create_and_fail_to_sync, tally_loss, repair), 0);
}

static void move_and_sync(void *trial)
{
    CHECK_EQ(write_bytes(must_create("file", O_SYNC), 1, 9, 0), 9);
    CHECK_OK(twill_rename("file", "tmp/file", 0, TWILL_FOREVER));
    sync_as_told(trial);
}

static void tally_undone_move(void *trial)
{
    find_in_one_place(NULL);
    tally_loss(trial);
}

static void a_move_is_durable_only_when_both_directories_are_synced(void)
{
    const char *const directories[] = {".", "tmp"};
    for (size_t i = 0; i < 2; i++) {
        struct name_trial trial = {.synced = {directories[i], directories[i]}};
        const unsigned losses = losses_in_100(move_and_sync, tally_undone_move, trial);
        CHECK(losses >= 20 && losses <= 80);
        trial.synced[1] = directories[1 - i];
        CHECK_EQ(losses_in_100(move_and_sync, tally_undone_move, trial), 0);
    }
}

enum outcome {
    ALL_LOST,
    ALL_KEPT,
    PREFIX,
    REORDERED,
    SIZE_WITHOUT_DATA,
    MIDDLE_VERSION,
    TRUNCATION_UNDONE,
    SYNCED_FILE_GONE,
    REMOVAL_UNDONE,
    NAMES_REORDERED,
    RENAMED_BUT_EMPTY,
    OUTCOMES
};

static void leave_unsynced(void *unused)
{
    (void)unused;
    const char *const paths[] = {"log", "cell", "cut", "doomed", "target"};
    twill_io *files[COUNT_OF(paths)];
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        CHECK_EQ(write_bytes(files[i] = must_create(paths[i], O_DSYNC), 1, i ? 9 : 0, 0),
                 i ? 9 : 0);
    CHECK_EQ(write_bytes(must_open("log", O_WRONLY), 7, 3 * SECTOR, 0), 3 * SECTOR);
    for (int version = 2; version <= 3; version++)
        CHECK_EQ(write_bytes(must_open("cell", O_WRONLY), version, 9, 0), 9);
    CHECK_OK(twill_ftruncate(files[2], 0, TWILL_FOREVER));
    CHECK_OK(twill_unlink("doomed", TWILL_FOREVER));
    CHECK_OK(twill_fsync(must_open("first", O_WRONLY | O_CREAT), TWILL_FOREVER));
    CHECK_OK(twill_mkdir("second", 0755, TWILL_FOREVER));
    CHECK_EQ(write_bytes(must_open("draft", O_WRONLY | O_CREAT), 2, 9, 0), 9);
    CHECK_OK(twill_rename("draft", "target", 0, TWILL_FOREVER));
}

static void tally_outcomes(void *arg)
{
    unsigned *const counts = arg;
    twill_io *const log = must_open("log", O_RDONLY);
    const int first = byte_at(log, 0);
    const int last = byte_at(log, 2 * SECTOR);
    const int cell = byte_at(must_open("cell", O_RDONLY), 0);
    const int target = byte_at(must_open("target", O_RDONLY), 0);
    counts[ALL_LOST] += first == -1 && cell == 1 && target == 1;
    counts[ALL_KEPT] += first == 7 && last == 7 && cell == 3 && target == 2;
    counts[PREFIX] += first == 7 && last == -1;
    counts[REORDERED] += first == 0 && last == 7;
    counts[SIZE_WITHOUT_DATA] += first == 0 && last == 0;
    counts[MIDDLE_VERSION] += cell == 2;
    counts[TRUNCATION_UNDONE] += byte_at(must_open("cut", O_RDONLY), 8) == 1;
    counts[SYNCED_FILE_GONE] += size_of("first") == -ENOENT;
    counts[REMOVAL_UNDONE] += size_of("doomed") == 9;
    counts[NAMES_REORDERED] += size_of("first") == -ENOENT && size_of("second") > 0;
    counts[RENAMED_BUT_EMPTY] += target == -1;
}

static void each_kind_of_loss_is_met_often(void)
{
    unsigned counts[OUTCOMES] = {0};
    explore_story(
        (struct story){leave_unsynced, tally_outcomes, counts, .crash = TWILL_CRASH_MACHINE}, 600);
    for (size_t i = 0; i < OUTCOMES; i++)
        CHECK_GE(counts[i], 6);
}

static int sync_file(void *file)
{
    return twill_fsync(file, TWILL_FOREVER);
}

static void write_during_a_sync(void *unused)
{
    (void)unused;
    twill_io *const file = must_create("file", 0);
    CHECK_EQ(write_bytes(file, 1, 1, 0), 1);
    twill_fiber *const syncer = must_spawn(sync_file, file);
    CHECK_OK(twill_sleep(TWILL_US));
    CHECK_EQ(write_bytes(file, 2, 1, 0), 1);
    CHECK_OK(twill_join(syncer, NULL, TWILL_FOREVER));
}

static void tally_first_byte(void *counts)
{
    ((unsigned *)counts)[1 + byte_at(must_open("file", O_RDONLY), 0)]++;
}

static void a_sync_covers_only_what_was_written_before_it_began(void)
{
    unsigned counts[4] = {0};
    explore_story(
        (struct story){write_during_a_sync, tally_first_byte, counts, .crash = TWILL_CRASH_MACHINE},
        60);
    CHECK_EQ(counts[0] + counts[1], 0);
    CHECK_GE(counts[2], 15);
    CHECK_GE(counts[3], 15);
}

struct replacements {
    int begun;
    int done;
    unsigned olds, news, temporaries;
};

static size_t size_for(int version)
{
    return 700 + 600 * (size_t)(version % 3);
}

static void replace_again_and_again(void *arg)
{
    struct replacements *const r = arg;
    for (char bytes[PAGE]; r->begun < 100; r->done = r->begun) {
        memset(bytes, ++r->begun, sizeof bytes);
        CHECK_OK(twill_replace_file("state", bytes, size_for(r->begun), 0644, TWILL_FOREVER));
    }
}

static void check_replacement(void *arg)
{
    struct replacements *const r = arg;
    char bytes[PAGE] = "";
    const ssize_t size = twill_read(must_create("state", 0), bytes, sizeof bytes, TWILL_FOREVER);
    CHECK(bytes[0] == r->done || bytes[0] == r->begun);
    CHECK_EQ(size, bytes[0] ? size_for(bytes[0]) : 0);
    for (ssize_t i = 0; i < size; i++)
        CHECK_EQ(bytes[i], bytes[0]);
    twill_directory_entry *entries;
    r->temporaries += twill_list_directory(&entries, "/", TWILL_FOREVER) == 3;
    r->olds += bytes[0] < r->begun;
    r->news += bytes[0] > r->done;
    r->begun = r->done = 0;
}

static void a_replaced_file_is_old_or_new_whenever_the_crash_comes(void)
{
    struct replacements r = {.begun = 0};
    explore_story((struct story){replace_again_and_again, check_replacement, &r,
                                 TWILL_CRASH_MACHINE, .longest = 6 * TWILL_MS},
                  800);
    CHECK(r.olds > 50 && r.news > 50 && r.temporaries > 50);
}

enum { RECORDS = 6000 };

static void append_and_rewrite(void *unused)
{
    (void)unused;
    twill_io *const log = must_create("log", O_APPEND);
    twill_io *const cell = must_create("cell", 0);
    for (int i = 0; i < RECORDS; i++) {
        CHECK_EQ(write_bytes(log, i % 251, 100, 0), 100);
        CHECK_OK(twill_fdatasync(log, TWILL_FOREVER));
        CHECK_EQ(write_bytes(cell, 1 + i % 251, 100, 0), 100);
    }
}

static void check_records(void *unused)
{
    (void)unused;
    twill_io *const log = must_open("log", O_RDONLY);
    twill_io *const cell = must_open("cell", O_RDONLY);
    CHECK_EQ(size_of("log"), RECORDS * 100);
    for (int i = 0; i < RECORDS; i += 7)
        CHECK_EQ(byte_at(log, (off_t)i * 100 + 99), i % 251);
    CHECK_GE(byte_at(cell, 0), 1);
    CHECK_EQ(byte_at(cell, 0), byte_at(cell, 99));
}

static void a_long_log_is_kept_and_old_rewrites_are_written_back(void)
{
    explore_story((struct story){append_and_rewrite, check_records, .crash = TWILL_CRASH_MACHINE},
                  4);
}

static int churn(void *unused)
{
    (void)unused;
    twill_io *const file = must_open("file", O_RDWR | O_CREAT);
    for (;;) {
        CHECK_EQ(write_bytes(file, 1, PAGE, draw(PAGE)), PAGE);
        CHECK_EQ(write_bytes(must_open("new", O_RDWR | O_CREAT | O_TRUNC), 1, 9, 0), 9);
        CHECK_OK(twill_rename("new", "tmp/old", 0, TWILL_FOREVER));
    }
    return 0;
}

/* A sanitizer's heap is not counted, but that reports what is left at the end. */
static int crash_often(void *kind)
{
    const size_t rounds = test_scaled(3000);
    size_t heap[2] = {0};
    twill_host *host;
    CHECK_OK(twill_host_start(&host, "db", churn, NULL, NULL));
    for (size_t round = 0; round < rounds; round++) {
        CHECK_OK(twill_sleep(draw(400) * TWILL_US));
        CHECK_OK(twill_host_crash(host, *(const int *)kind));
        heap[round > rounds / 2] = mallinfo2().uordblks;
        CHECK_OK(twill_host_restart(host));
    }
    /* It takes about a thousand rounds to fill the logs. */
    CHECK(rounds < 3000 || heap[1] <= heap[0] + (size_t)64 * 1024);
    return 0;
}

static void memory_does_not_grow_over_thousands_of_crashes(void)
{
    CHECK_OK(twill_simulate(crash_often, &(int){TWILL_CRASH_MACHINE}, 1));
    CHECK_OK(twill_simulate(crash_often, &(int){TWILL_CRASH_PROCESS}, 1));
}

int main(void)
{
    const struct test tests[] = {
        TEST(each_sector_holds_a_version_that_it_had_since_it_was_durable),
        TEST(a_process_that_crashes_loses_nothing),
        TEST(a_process_that_crashes_may_cut_a_write_at_a_page),
        TEST(names_make_a_sound_tree_that_has_all_that_was_durable),
        TEST(a_removed_directory_does_not_take_along_what_had_left_it),
        TEST(a_failed_sync_of_a_directory_cannot_be_retried),
        TEST(a_move_is_durable_only_when_both_directories_are_synced),
        TEST(each_kind_of_loss_is_met_often),
        TEST(a_sync_covers_only_what_was_written_before_it_began),
        TEST(a_replaced_file_is_old_or_new_whenever_the_crash_comes),
        TEST(a_long_log_is_kept_and_old_rewrites_are_written_back),
        TEST(memory_does_not_grow_over_thousands_of_crashes),
    };
    return RUN_TESTS(tests);
}
