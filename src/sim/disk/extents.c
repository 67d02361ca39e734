#include "sim/disk/extents.h"

#include <string.h>

#include "base/compiler.h"
#include "base/memory.h"

/* The first run that reaches the page, or ends just before it. */
static size_t find(const struct extents *extents, uint64_t page)
{
    size_t low = 0;
    for (size_t high = extents->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (extents->runs[middle].end < page)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t extents_missing(const struct extents *extents, struct extent range)
{
    uint64_t missing = range.end - range.first;
    for (size_t i = find(extents, range.first);
         i < extents->count && extents->runs[i].first < range.end; i++)
        missing -= MIN(extents->runs[i].end, range.end) - MAX(extents->runs[i].first, range.first);
    return missing;
}

static bool make_room(struct extents *extents)
{
    if (extents->count < extents->room)
        return true;
    const size_t room = 2 * extents->room + 2;
    struct extent *const runs = memory_resize(extents->runs, room * sizeof *runs);
    if (runs) {
        extents->runs = runs;
        extents->room = room;
    }
    return runs != NULL;
}

bool extents_set(struct extents *extents, struct extent range, bool is_held)
{
    if (range.first >= range.end)
        return true;
    const uint64_t missing = extents_missing(extents, range);
    const uint64_t changed = is_held ? missing : range.end - range.first - missing;
    if (changed == 0 || !make_room(extents))
        return changed == 0;
    extents->pages = is_held ? extents->pages + changed : extents->pages - changed;

    /* The runs that the range touches give way to their union with it, or to what sticks out. */
    struct extent *const runs = extents->runs;
    struct extent whole = range;
    const size_t low = find(extents, range.first);
    size_t high = low;
    for (; high < extents->count && runs[high].first <= range.end; high++)
        whole = (struct extent){MIN(whole.first, runs[high].first), MAX(whole.end, runs[high].end)};
    struct extent parts[2];
    size_t count = 0;
    if (is_held)
        parts[count++] = whole;
    if (!is_held && whole.first < range.first)
        parts[count++] = (struct extent){whole.first, range.first};
    if (!is_held && whole.end > range.end)
        parts[count++] = (struct extent){range.end, whole.end};
    memmove(runs + low + count, runs + high, (extents->count - high) * sizeof *runs);
    memcpy(runs + low, parts, count * sizeof *runs);
    extents->count = extents->count - (high - low) + count;
    return true;
}
