#include "safety.h"

#include <inttypes.h>
#include <string.h>

#include <twill.h>

/* Only the first goes in the timeline, since the rest follow from it. */
static void require(struct safety *safety, bool holds, const char *otherwise, uint64_t number)
{
    if (!holds && !safety->is_violated)
        twill_simulation_note("UNSAFE: %s %" PRIu64, otherwise, number);
    safety->is_violated |= !holds;
}

/* Returns false if the choice has been made already, and differently. */
static bool choose(uint32_t *choice, uint32_t id)
{
    if (*choice == NOBODY)
        *choice = id;
    return *choice == id;
}

void safety_on_recover(void *watcher, uint32_t id, uint64_t last_index)
{
    struct safety *const safety = watcher;
    require(safety, last_index >= safety->last_applied[id], "has lost the committed entry at index",
            last_index + 1);
    safety->last_applied[id] = 0;
}

void safety_on_send(void *watcher, const struct message *message, uint32_t to)
{
    struct safety *const safety = watcher;
    const uint64_t term = message->term;
    const uint32_t from = message->from;
    if (term >= MAX_TERMS) {
        require(safety, false, "reaches term", term);
    } else if (message->type == APPEND_ENTRIES) {
        if (safety->leaders[term] == NOBODY)
            twill_simulation_note("leads term %" PRIu64, term);
        require(safety, choose(&safety->leaders[term], from), "is a second leader of term", term);
    } else if (message->type == REQUEST_VOTE || (message->type == VOTE_REPLY && message->success)) {
        const uint32_t candidate = message->type == REQUEST_VOTE ? from : to;
        require(safety, choose(&safety->votes[term][from], candidate), "votes twice in term", term);
    }
}

void safety_on_apply(void *watcher, uint32_t id, uint64_t index, const struct log_entry *entry)
{
    struct safety *const safety = watcher;
    safety->last_applied[id] = index;
    if (index >= MAX_COMMITTED)
        require(safety, false, "reaches index", index);
    else if (index > safety->commit_index)
        safety->committed[++safety->commit_index] = *entry;
    else
        require(safety, memcmp(entry, &safety->committed[index], sizeof *entry) == 0,
                "applies another entry than was committed at index", index);
}
