/* Every call on a simulated disk does what its system calls do on a real one. */
#include <fcntl.h>
#include <string.h>

#include "script.h"
#include "support/test.h"

static struct script script;
static struct answers got;

static int play(void *unused)
{
    (void)unused;
    CHECK_OK(twill_mkdir("/tmp/play", 0755, TWILL_FOREVER));
    script_play(&script, twill_player, "/tmp/play", &got);
    return 0;
}

static void check_script(void)
{
    static struct answers expected;
    script_expect(&script, &expected);
    CHECK_OK(twill_simulate(play, NULL, script.number));
    script_check(&script, &expected, &got);
}

static void scripts_give_what_the_system_calls_give(void)
{
    for (size_t number = 0; number < test_scaled(60); number++) {
        script_make(&script, number, false);
        check_script();
    }
}

static const char *const paths[] = {"f",   "f/",  "f/x", "f/.", "d", "d/", "d/.", "d/..",
                                    "d/f", "d/e", "e",   "e/",  "x", "x/", "x/y", "d//e/"};

static void add(struct line line)
{
    script.lines[script.length++] = line;
}

/* Makes the one call in a folder that has each kind of thing, and looks at what it left. */
static void check_line(struct line line)
{
    script.length = 0;
    add((struct line){DO_MKDIR, .path = "d", .mode = 0755});
    add((struct line){DO_MKDIR, .path = "d/e", .mode = 0755});
    add((struct line){DO_MKDIR, .path = "e", .mode = 0755});
    add((struct line){DO_OPEN, .path = "f", .flags = O_RDWR | O_CREAT, .mode = 0644});
    add((struct line){DO_WRITEV, .buffers = 1, .sizes = {5}});
    add((struct line){DO_LINK, .path = "f", .new_path = "d/f"});
    add(line);
    add((struct line){DO_READV, .buffers = 1, .sizes = {2}});
    add((struct line){DO_WRITEV, .buffers = 1, .sizes = {2}});
    add((struct line){DO_FTRUNCATE, .length = 9});
    add((struct line){.verb = DO_FSTAT});
    add((struct line){.verb = DO_CLOSE});
    add((struct line){DO_LIST, .path = "."});
    add((struct line){DO_LIST, .path = "d"});
    check_script();
}

static void odd_paths_and_flags_give_the_same_errors(void)
{
    static const int opens[] = {O_RDONLY,
                                O_WRONLY | O_APPEND,
                                O_ACCMODE,
                                O_RDONLY | O_TRUNC,
                                O_RDONLY | O_CREAT,
                                O_RDWR | O_CREAT | O_EXCL,
                                O_RDWR | O_DIRECTORY,
                                O_PATH | O_TRUNC};
    static const enum verb verbs[] = {DO_TRUNCATE, DO_STAT, DO_UNLINK, DO_MKDIR, DO_RMDIR, DO_LIST};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        for (size_t n = 0; n < COUNT_OF(opens); n++)
            check_line((struct line){DO_OPEN, .path = paths[i], .flags = opens[n], .mode = 0666});
        for (size_t n = 0; n < COUNT_OF(verbs); n++)
            check_line((struct line){verbs[n], .path = paths[i], .mode = 0777});
    }
}

static void any_two_paths_are_renamed_and_linked_alike(void)
{
    for (size_t i = 0; i < COUNT_OF(paths) * COUNT_OF(paths); i++) {
        struct line line = {DO_LINK, .path = paths[i / COUNT_OF(paths)],
                            .new_path = paths[i % COUNT_OF(paths)]};
        check_line(line);
        /* This is wrong in two ways, and nothing promises which a kernel reports. */
        if (strcmp(line.path, "d/f") == 0 && strcmp(line.new_path, "d/") == 0)
            continue;
        for (line.verb = DO_RENAME; line.flags <= 2; line.flags++)
            check_line(line);
    }
}

int main(void)
{
    const struct test tests[] = {
        TEST(scripts_give_what_the_system_calls_give),
        TEST(odd_paths_and_flags_give_the_same_errors),
        TEST(any_two_paths_are_renamed_and_linked_alike),
    };
    return RUN_TESTS(tests);
}
