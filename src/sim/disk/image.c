/* NOLINTBEGIN(misc-no-recursion): no tree is higher than 9 */
#include "sim/disk/image.h"

#include <stdlib.h>

#include "base/memory.h"

static uint64_t span_of(unsigned height)
{
    return UINT64_C(1) << (BLOCK_BITS * height);
}

static size_t child_for(uint64_t index, unsigned height)
{
    return (index >> (BLOCK_BITS * (height - 1))) % BLOCK_CHILDREN;
}

static struct block *share(const struct block *block)
{
    struct block *const shared = (struct block *)(uintptr_t)block;
    if (shared)
        shared->references++;
    return shared;
}

static void release(struct block *block, unsigned height)
{
    if (!block || --block->references > 0)
        return;
    for (size_t i = 0; height > 0 && i < BLOCK_CHILDREN; i++)
        release(block->children[i], height - 1);
    free(block);
}

struct block *sector_copy(const struct block *model)
{
    static const struct block zeros;
    struct block *const copy = memory_alloc(sizeof *copy);
    if (copy) {
        *copy = *(model ? model : &zeros);
        copy->references = 1;
    }
    return copy;
}

void sector_release(struct block *sector)
{
    release(sector, 0);
}

/* Makes a node exist, and belong to this image alone. */
static bool own(struct block **node)
{
    if (*node && (*node)->references == 1)
        return true;
    struct block *const copy = sector_copy(*node);
    if (!copy)
        return false;
    if (*node) {
        (*node)->references--;
        for (size_t i = 0; i < BLOCK_CHILDREN; i++)
            (void)share(copy->children[i]);
    }
    *node = copy;
    return true;
}

const struct block *image_get(const struct image *image, uint64_t index)
{
    const struct block *block = index < span_of(image->height) ? image->root : NULL;
    for (unsigned height = image->height; block && height > 0; height--)
        block = block->children[child_for(index, height)];
    return block;
}

bool image_put(struct image *image, uint64_t index, const struct block *sector)
{
    for (; index >= span_of(image->height); image->height++) {
        struct block *const top = sector_copy(NULL);
        if (!top)
            return false;
        top->children[0] = image->root;
        image->root = top;
    }
    struct block **place = &image->root;
    for (unsigned height = image->height; height > 0; height--) {
        if (!own(place))
            return false;
        place = &(*place)->children[child_for(index, height)];
    }
    struct block *const old = *place;
    *place = share(sector);
    release(old, 0);
    return true;
}

/* The block holds the sectors from `base`. */
static bool clear(struct block **place, unsigned height, uint64_t base, uint64_t first,
                  uint64_t end)
{
    if (!*place || end <= base || first >= base + span_of(height))
        return true;
    if (height == 0 || (first <= base && end >= base + span_of(height))) {
        release(*place, height);
        *place = NULL;
        return true;
    }
    bool has_memory = own(place);
    for (size_t i = 0; has_memory && i < BLOCK_CHILDREN; i++)
        has_memory =
            clear(&(*place)->children[i], height - 1, base + i * span_of(height - 1), first, end);
    return has_memory;
}

bool image_clear(struct image *image, uint64_t first, uint64_t end)
{
    return clear(&image->root, image->height, 0, first, end);
}

static void visit_block(const struct block *block, unsigned height, uint64_t base,
                        void (*visit)(void *, uint64_t), void *arg)
{
    if (block && height == 0)
        visit(arg, base);
    for (size_t i = 0; block && height > 0 && i < BLOCK_CHILDREN; i++)
        visit_block(block->children[i], height - 1, base + i * span_of(height - 1), visit, arg);
}

void image_visit(const struct image *image, void (*visit)(void *arg, uint64_t index), void *arg)
{
    visit_block(image->root, image->height, 0, visit, arg);
}

void image_assign(struct image *image, const struct image *model)
{
    (void)share(model->root);
    release(image->root, image->height);
    *image = *model;
}
/* NOLINTEND(misc-no-recursion) */
