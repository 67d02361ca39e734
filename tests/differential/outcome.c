#include "outcome.h"

#include <inttypes.h>
#include <string.h>

void result_print(FILE *out, ssize_t result)
{
    if (result >= 0)
        fprintf(out, "%zd", result);
    else
        fprintf(out, "%zd (%s)", result, strerror((int)-result));
}

struct field {
    const char *name;
    int64_t expected;
    int64_t got;
    bool is_bits;
};

/* `slot` is SLOTS for what belongs to none. */
static bool fields_differ(const struct field *field, size_t count, size_t slot, FILE *out)
{
    bool differ = false;
    for (; count > 0; count--, field++) {
        differ |= field->expected != field->got;
        if (field->expected == field->got || !out)
            continue;
        fprintf(out, "    %s", field->name);
        if (slot < SLOTS)
            fprintf(out, " of #%zu", slot);
        if (field->is_bits)
            fprintf(out, ": %#" PRIx64 ", not %#" PRIx64 "\n", (uint64_t)field->got,
                    (uint64_t)field->expected);
        else
            fprintf(out, ": %" PRId64 ", not %" PRId64 "\n", field->got, field->expected);
    }
    return differ;
}

static bool slots_differ(const struct slot_state *expected, const struct slot_state *got,
                         size_t slot, FILE *out)
{
    const struct field fields[] = {
        {"position", expected->position, got->position, false},
        {"size", expected->size, got->size, false},
        {"F_GETFL", expected->flags, got->flags, true},
        {"poll events", expected->events, got->events, true},
    };
    return fields_differ(fields, sizeof fields / sizeof *fields, slot, out);
}

bool outcomes_differ(const struct outcome *expected, const struct outcome *got, FILE *out)
{
    const struct field fields[] = {
        {"made", expected->was_made, got->was_made, false},
        {"result", expected->result, got->result, false},
        {"digest of the bytes", (int64_t)expected->digest, (int64_t)got->digest, true},
        {"msg_flags", expected->message_flags, got->message_flags, true},
        {"SIGXFSZ", expected->size_signals, got->size_signals, false},
        {"SIGPIPE", 0, got->pipe_signals, false},
        {"free blocks", (int64_t)expected->state.free_blocks, (int64_t)got->state.free_blocks,
         false},
    };
    bool differ = fields_differ(fields, sizeof fields / sizeof *fields, SLOTS, out);
    for (size_t slot = 0; slot < SLOTS; slot++)
        differ |= slots_differ(&expected->state.slots[slot], &got->state.slots[slot], slot, out);
    return differ;
}
