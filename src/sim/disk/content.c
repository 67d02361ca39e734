#include "sim/disk/content.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/random.h"
#include "sim/simulation.h"

#define SAME_SIZE UINT64_MAX
#define SOONEST_EVICTION (250 * TWILL_MS)

enum {
    SECTORS_IN_PAGE = PAGE_BYTES / SECTOR_BYTES,
    EVICTION_DOUBLINGS = 8,
    /* Beyond this and two for each sector, the oldest are written back, which bounds the memory. */
    SPARE_CHANGES = 4096,
};

/* It clears the sectors from `index` to `end`, puts `sector` at `index`, and sets the size. */
struct change {
    struct record record;
    uint64_t index;
    uint64_t end;         /* or 0 */
    struct block *sector; /* or NULL */
    uint64_t size;        /* or SAME_SIZE */
};

/* The data and the size of a write may each reach the disk alone. Other changes are atomic. */
static bool is_write(const struct change *change)
{
    return change->sector && change->end == 0;
}

static void apply_data(const struct content *content, struct image *image,
                       const struct change *change)
{
    if (change->end > change->index)
        device_require(content->device, image_clear(image, change->index, change->end));
    if (change->sector)
        device_require(content->device, image_put(image, change->index, change->sector));
}

static void apply_size(struct image *image, const struct change *change)
{
    if (change->size != SAME_SIZE)
        image->size = change->size;
}

static void apply(const struct content *content, struct image *image, const struct change *change)
{
    apply_data(content, image, change);
    apply_size(image, change);
}

static void free_change(struct change *change)
{
    sector_release(change->sector);
    free(change);
}

static void empty(struct log *log)
{
    for (struct change *change; (change = log_shift(log, UINT64_MAX));)
        free_change(change);
}

static void make_durable(struct content *content, struct change *change)
{
    apply(content, &content->durable, change);
    free_change(change);
}

/* It takes over the model's sector. */
static void make_change(struct content *content, struct change model)
{
    struct change *const change = memory_alloc(sizeof *change);
    if (!change) {
        device_require(content->device, false);
        sector_release(model.sector);
        return;
    }
    *change = model;
    apply(content, &content->cached, change);
    log_append(&content->log, &change->record, ++content->device->stamp);
    if (content->log.length > SPARE_CHANGES + content->space.pages * SECTORS_IN_PAGE * 2)
        make_durable(content, log_shift(&content->log, UINT64_MAX));
}

static void set_space(struct content *content, uint64_t first, uint64_t end, bool is_held)
{
    const uint64_t before = content->space.pages;
    device_require(content->device,
                   extents_set(&content->space, (struct extent){first, end}, is_held));
    content->device->pages_used += content->space.pages - before;
    content->has_freed_space |= content->space.pages < before;
}

void content_give_up_space(struct content *content)
{
    set_space(content, 0, UINT64_MAX, false);
}

void content_destroy(struct content *content)
{
    content_give_up_space(content);
    free(content->space.runs);
    empty(&content->log);
    empty(&content->dropped);
    image_assign(&content->cached, &(struct image){0});
    image_assign(&content->durable, &(struct image){0});
}

/* A sector that has been written again since the failed sync is dirty or durable, and stays. */
static void evict_if_due(struct content *content)
{
    struct device *const device = content->device;
    if (content->dropped.length == 0 || device->host->simulation->now < content->eviction)
        return;
    journal_note(device->host, "disk: the cache forgets what a failed sync dropped");
    for (struct change *change; (change = log_shift(&content->dropped, UINT64_MAX));) {
        const struct block *const durable = image_get(&content->durable, change->index);
        if (image_get(&content->cached, change->index) == change->sector)
            device_require(device, image_put(&content->cached, change->index, durable));
        free_change(change);
    }
}

static size_t part_in_sector(uint64_t at, uint64_t n)
{
    return (size_t)MIN(n, SECTOR_BYTES - at % SECTOR_BYTES);
}

void content_read(struct content *content, uint64_t at, char *bytes, size_t n)
{
    evict_if_due(content);
    for (size_t part; n > 0; at += part, bytes += part, n -= part) {
        const struct block *const sector = image_get(&content->cached, at / SECTOR_BYTES);
        part = part_in_sector(at, n);
        if (sector)
            memcpy(bytes, sector->bytes + at % SECTOR_BYTES, part);
        else
            memset(bytes, 0, part);
    }
}

/* A new version of a sector, with zeros from `at` for n bytes. NULL if that changes nothing. */
static struct block *with_zeros(const struct content *content, const struct image *image,
                                uint64_t at, size_t n)
{
    const struct block *const old = n > 0 ? image_get(image, at / SECTOR_BYTES) : NULL;
    struct block *const sector = old ? sector_copy(old) : NULL;
    device_require(content->device, sector || !old);
    if (sector)
        memset(sector->bytes + at % SECTOR_BYTES, 0, n);
    return sector;
}

void content_write(struct content *content, uint64_t at, const char *bytes, size_t n)
{
    evict_if_due(content);
    for (size_t part; n > 0; at += part, bytes += part, n -= part) {
        struct block *const sector = sector_copy(image_get(&content->cached, at / SECTOR_BYTES));
        if (!sector) {
            device_require(content->device, false);
            return;
        }
        part = part_in_sector(at, n);
        memcpy(sector->bytes + at % SECTOR_BYTES, bytes, part);
        const uint64_t size = at + part > content->cached.size ? at + part : SAME_SIZE;
        make_change(content,
                    (struct change){.index = at / SECTOR_BYTES, .sector = sector, .size = size});
    }
}

static struct change cut_at(const struct content *content, const struct image *image, uint64_t size)
{
    const size_t tail = part_in_sector(size, SECTOR_BYTES) % SECTOR_BYTES;
    return (struct change){.index = size / SECTOR_BYTES,
                           .end = UINT64_MAX,
                           .sector = with_zeros(content, image, size, tail),
                           .size = size};
}

void content_resize(struct content *content, uint64_t size)
{
    evict_if_due(content);
    if (size <= content->cached.size)
        set_space(content, units_for(size, PAGE_BYTES), UINT64_MAX, false);
    if (size < content->cached.size)
        make_change(content, cut_at(content, &content->cached, size));
    else if (size > content->cached.size)
        make_change(content, (struct change){.size = size});
}

static void zero_part(struct content *content, uint64_t at, size_t n)
{
    struct block *const sector = with_zeros(content, &content->cached, at, n);
    if (sector)
        make_change(content, (struct change){
                                 .index = at / SECTOR_BYTES, .sector = sector, .size = SAME_SIZE});
}

void content_zero(struct content *content, uint64_t at, uint64_t n, bool frees)
{
    evict_if_due(content);
    const size_t head = part_in_sector(at, n);
    const size_t tail = (n - head) % SECTOR_BYTES;
    const uint64_t first = (at + head) / SECTOR_BYTES;
    const uint64_t end = (at + n) / SECTOR_BYTES;
    zero_part(content, at, head);
    if (first < end)
        make_change(content, (struct change){.index = first, .end = end, .size = SAME_SIZE});
    zero_part(content, at + n - tail, tail);
    if (frees)
        set_space(content, units_for(at, PAGE_BYTES), (at + n) / PAGE_BYTES, false);
}

static struct extent pages_of(uint64_t at, uint64_t n)
{
    return (struct extent){at / PAGE_BYTES, units_for(at + n, PAGE_BYTES)};
}

uint64_t content_reserve(struct content *content, uint64_t at, uint64_t n, const char *name)
{
    const struct extent range = pages_of(at, n);
    uint64_t granted = device_grant(content->device, extents_missing(&content->space, range), name);
    uint64_t end = range.first;
    for (; end < range.end; end++) {
        if (extents_missing(&content->space, (struct extent){end, end + 1}) && granted-- == 0)
            break;
    }
    set_space(content, range.first, end, true);
    return end == range.first ? 0 : MIN(n, end * PAGE_BYTES - at);
}

bool content_reserve_all(struct content *content, uint64_t at, uint64_t n, const char *name)
{
    const struct extent range = pages_of(at, n);
    const uint64_t missing = extents_missing(&content->space, range);
    const bool fits = device_grant(content->device, missing, name) == missing;
    if (fits)
        set_space(content, range.first, range.end, true);
    return fits;
}

void content_sync(struct content *content, uint64_t last_stamp)
{
    for (struct change *change; (change = log_shift(&content->log, last_stamp));)
        make_durable(content, change);
}

/* As on Linux, the pages are marked clean though they were not written. The size gets through. */
void content_fail_sync(struct content *content, uint64_t last_stamp)
{
    uint64_t *const random = &content->device->random;
    const bool writes_some = random_below(random, 4) == 0;
    evict_if_due(content);
    if (content->dropped.length == 0)
        content->eviction =
            twill_after(SOONEST_EVICTION << random_below(random, EVICTION_DOUBLINGS));
    for (struct change *change; (change = log_shift(&content->log, last_stamp));) {
        if (!is_write(change) || (writes_some && random_below(random, 2))) {
            make_durable(content, change);
        } else {
            apply_size(&content->durable, change);
            log_append(&content->dropped, &change->record, change->record.stamp);
        }
    }
}

/* Returns whether all of it was kept. */
static bool settle(struct content *content, const struct change *change, struct loss *loss)
{
    const bool keeps_size = loss_keeps(loss, ASPECT_SIZE, change->record.stamp);
    const bool keeps_data =
        is_write(change) ? loss_keeps(loss, ASPECT_DATA, change->record.stamp) : keeps_size;
    if (keeps_data)
        apply_data(content, &content->durable, change);
    if (keeps_size)
        apply_size(&content->durable, change);
    return keeps_data && (keeps_size || change->size == SAME_SIZE);
}

static void take_back_space(void *content, uint64_t index)
{
    set_space(content, index / SECTORS_IN_PAGE, index / SECTORS_IN_PAGE + 1, true);
}

static void settle_log(struct content *content, struct loss *loss, const char *name)
{
    const size_t total = content->log.length + content->dropped.length;
    size_t lost = content->dropped.length;
    empty(&content->dropped);
    for (struct change *change; (change = log_shift(&content->log, UINT64_MAX));) {
        lost += !settle(content, change, loss);
        free_change(change);
    }
    const struct change trim = cut_at(content, &content->durable, content->durable.size);
    apply(content, &content->durable, &trim);
    sector_release(trim.sector);
    if (lost > 0)
        journal_note(content->device->host,
                     "disk: %s: %zu of %zu unsynced changes are lost; it has %" PRIu64
                     " bytes, and had %" PRIu64,
                     name, lost, total, trim.size, content->cached.size);
    if (trim.size < content->cached.size)
        set_space(content, units_for(trim.size, PAGE_BYTES), UINT64_MAX, false);
    image_assign(&content->cached, &content->durable);
}

void content_crash(struct content *content, struct loss *loss, const char *name)
{
    const bool has_freed_space = content->has_freed_space;
    if (content->log.length > 0 || content->dropped.length > 0)
        settle_log(content, loss, name);
    if (has_freed_space)
        image_visit(&content->cached, take_back_space, content);
    content->has_freed_space = false;
}
