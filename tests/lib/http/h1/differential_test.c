/* Compares the parser with h11. differential.py makes the inputs, and judges the transcripts. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/test.h"
#include "transcript.h"

#define PYTHON "/usr/bin/python3"

static void run_script(const char *action, const char *path)
{
    static struct test_child child;
    char seed[32];
    char count[32];
    /* Fixed unless asked, as a new seed may find a harmless difference that has no name yet. */
    snprintf(seed, sizeof seed, "%" PRIu64, test_setting("TWILL_TEST_SEED", 1));
    snprintf(count, sizeof count, "%zu", test_scaled(20000));
    test_exec(&child,
              (const char *const[]){PYTHON, DIFFERENTIAL_SCRIPT, action, seed, count, path, NULL});
    CHECK_EXIT(&child, 0);
    fputs(child.out, stdout);
}

/* Each input is a byte for its kind, two for its size, and its bytes. Each output is a line. */
static void transcribe_all(FILE *inputs, FILE *outputs)
{
    static char bytes[1 << 16];
    struct test_rng rng = test_rng_new(0);
    for (unsigned char start[3]; fread(start, sizeof start, 1, inputs) == 1;) {
        const struct feed feed = {.bytes = bytes,
                                  .size = (size_t)start[1] << 8 | start[2],
                                  .kind = (enum message_kind)start[0],
                                  .first_piece = test_rng_below(&rng, 50),
                                  .later_pieces = test_rng_below(&rng, 50)};
        CHECK_EQ(fread(bytes, 1, feed.size, inputs), feed.size);
        char *const text = transcribe(&feed);
        fprintf(outputs, "%s\n", text);
        free(text);
    }
}

static void h11_agrees_but_for_the_named_differences(void)
{
    static struct test_child probe;
    test_exec(&probe, (const char *const[]){PYTHON, "-c", "import h11", NULL});
    SKIP_IF(probe.exit_code != 0, "python3-h11 is not installed");

    char input_path[] = "/tmp/twill-inputs-XXXXXX";
    char output_path[] = "/tmp/twill-outputs-XXXXXX";
    FILE *const inputs = fdopen(mkstemp(input_path), "r");
    FILE *const outputs = fdopen(mkstemp(output_path), "w");
    CHECK(inputs && outputs);
    run_script("make", input_path);
    transcribe_all(inputs, outputs);
    CHECK_OK(fclose(inputs) | fclose(outputs) | unlink(input_path));
    run_script("judge", output_path);
    CHECK_OK(unlink(output_path));
}

int main(void)
{
    const struct test tests[] = {TEST(h11_agrees_but_for_the_named_differences)};
    return RUN_TESTS(tests);
}
