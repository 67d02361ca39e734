#include "sim/disk/names.h"

#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "sim/journal.h"

/* Beyond this the oldest are written back, which bounds both the memory and the cost of a pass. */
enum { MOST_UNSYNCED = 1024 };

/* It holds references to `inode`, `old` and the entry's directory. */
struct edit {
    struct dentry *entry;
    struct inode *inode;
    struct inode *old;
};

struct name_change {
    struct record record;
    size_t count;
    struct edit edits[2]; /* of a rename, the old name is first */
    bool is_synced[2];    /* each edit's directory, since the change */
    bool is_kept;
    bool is_dropped; /* by a failed sync */
};

#define FOR_EACH_EDIT(edit, change)                                                               \
    for (const struct edit *(edit) = (change)->edits; (edit) < (change)->edits + (change)->count; \
         (edit)++)

static struct name_change *change_of(struct list_node *node)
{
    return container_of(node, struct name_change, record.node);
}

static void free_change(struct name_change *change)
{
    FOR_EACH_EDIT (edit, change) {
        struct inode *const directory = edit->entry->directory;
        directory->unsynced--;
        edit->entry->unsynced--;
        entry_free_if_unused(edit->entry);
        inode_release(edit->inode);
        inode_release(edit->old);
        inode_release(directory);
    }
    free(change);
}

static void make_durable(struct name_change *change)
{
    FOR_EACH_EDIT (edit, change)
        entry_set_durable(edit->entry, edit->inode);
    free_change(change);
}

static bool add_edit(struct name_change *change, const struct naming *naming)
{
    struct dentry *const entry = entry_for(naming->directory, naming->name);
    if (!entry)
        return false;
    entry->unsynced++;
    inode_share(naming->directory)->unsynced++;
    change->edits[change->count++] =
        (struct edit){entry, inode_share(naming->inode), inode_share(entry->live)};
    return true;
}

int names_change(const struct naming *first, const struct naming *second)
{
    struct tree *const tree = first->directory->tree;
    struct name_change *const change = memory_zeroed(1, sizeof *change);
    if (!change)
        return -ENOMEM;
    if (!add_edit(change, first) || (second && !add_edit(change, second))) {
        free_change(change);
        return -ENOMEM;
    }
    const int64_t now = device_time(&tree->device);
    FOR_EACH_EDIT (edit, change) {
        entry_set_live(edit->entry, edit->inode);
        inode_touch(edit->entry->directory);
        if (edit->inode)
            edit->inode->changed = now;
    }
    FOR_EACH_EDIT (edit, change) {
        if (edit->old) {
            edit->old->changed = now;
            inode_check_use(edit->old);
        }
    }
    log_append(&tree->log, &change->record, ++tree->device.stamp);
    if (tree->log.length > MOST_UNSYNCED)
        make_durable(log_shift(&tree->log, UINT64_MAX));
    return 0;
}

static bool is_move(const struct name_change *change)
{
    return change->count == 2 &&
           change->edits[0].entry->directory != change->edits[1].entry->directory;
}

/* Whether a directory loses its name for good. */
static bool removes_directory(const struct name_change *change, const struct edit *edit)
{
    const struct inode *const old = edit->old;
    return is_directory(old) && old != change->edits[0].inode && old != change->edits[1].inode;
}

/* From the newest back, it keeps what those that are kept need. */
static void keep_what_is_needed(struct tree *tree)
{
    const uint64_t pass = ++tree->pass;
    bool needs_directories = false;
    struct list_node *node = tree->log.records.first;
    for (size_t left = tree->log.length; left > 0; left--) {
        node = node->prev;
        struct name_change *const change = change_of(node);
        FOR_EACH_EDIT (edit, change)
            change->is_kept |= edit->entry->pass == pass || edit->entry->directory->pass == pass ||
                               (needs_directories && is_directory(edit->inode));
        if (!change->is_kept)
            continue;
        needs_directories |= is_move(change);
        FOR_EACH_EDIT (edit, change) {
            edit->entry->pass = pass;
            if (removes_directory(change, edit))
                edit->old->pass = pass;
        }
    }
}

static void write_kept(struct tree *tree)
{
    struct list_node *node = tree->log.records.first;
    for (size_t left = tree->log.length; left > 0; left--) {
        struct name_change *const change = change_of(node);
        node = node->next;
        if (change->is_kept) {
            log_remove(&tree->log, &change->record);
            make_durable(change);
        }
    }
}

/* `drops` is how many in 8 of the changes it fails to write. */
static void sync_directory(struct inode *directory, uint64_t last_stamp, unsigned drops)
{
    struct tree *const tree = directory->tree;
    if (directory->unsynced == 0)
        return;
    LIST_FOR_EACH (node, &tree->log.records) {
        struct name_change *const change = change_of(node);
        bool is_covered = false;
        for (size_t i = 0; i < change->count && change->record.stamp <= last_stamp; i++) {
            if (change->edits[i].entry->directory == directory)
                is_covered = change->is_synced[i] = true;
        }
        if (!is_covered)
            continue;
        change->is_dropped |= drops > 0 && random_below(&tree->device.random, 8) < drops;
        change->is_kept =
            !change->is_dropped && change->is_synced[0] && change->is_synced[change->count - 1];
    }
    keep_what_is_needed(tree);
    write_kept(tree);
}

void names_sync(struct inode *directory, uint64_t last_stamp)
{
    sync_directory(directory, last_stamp, 0);
}

void names_fail_sync(struct inode *directory, uint64_t last_stamp)
{
    const bool writes_some = random_below(&directory->tree->device.random, 4) == 0;
    sync_directory(directory, last_stamp, writes_some ? 4 : 8);
}

void names_sync_all(struct tree *tree)
{
    for (struct name_change *change; (change = log_shift(&tree->log, UINT64_MAX));)
        make_durable(change);
}

static void note_undone(const struct tree *tree, const struct name_change *change)
{
    const struct edit *const first = &change->edits[0];
    if (change->count == 2)
        journal_note(tree->device.host, "disk: %s: its unsynced rename to %s is undone",
                     first->entry->name, change->edits[1].entry->name);
    else
        journal_note(tree->device.host, "disk: %s: its unsynced %s is undone", first->entry->name,
                     first->inode ? "creation" : "removal");
}

void names_crash(struct tree *tree, struct loss *loss)
{
    LIST_FOR_EACH (node, &tree->log.records) {
        struct name_change *const change = change_of(node);
        change->is_kept =
            !change->is_dropped && loss_keeps(loss, ASPECT_NAME, change->record.stamp);
    }
    keep_what_is_needed(tree);
    write_kept(tree);
    for (struct name_change *change; (change = log_shift(&tree->log, UINT64_MAX));) {
        note_undone(tree, change);
        FOR_EACH_EDIT (edit, change)
            entry_set_live(edit->entry, edit->entry->durable);
        free_change(change);
    }
}
