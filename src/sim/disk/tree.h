/* A disk's files and directories. Each name has two meanings: today's, and the durable one. */
#ifndef TWILL_SIM_DISK_TREE_H
#define TWILL_SIM_DISK_TREE_H

#include <sys/stat.h>

#include "sim/disk/writing.h"

enum { LABEL_ROOM = 48, UMASK = 022 };

struct tree {
    struct device device;
    struct inode *root;
    struct list files; /* every regular one, with a name or not */
    struct log log;    /* see sim/disk/names.h */
    uint64_t inodes_made;
    uint64_t pass; /* counts the passes over the log, which mark what they need with it */
};

/* It exists while it has either meaning, or the log has a change to it. */
struct dentry {
    const char *name;
    struct list_node node;
    struct inode *directory;
    struct inode *live;
    struct inode *durable;
    size_t unsynced;
    uint64_t pass;
};

struct inode {
    struct tree *tree;
    struct list_node node;
    size_t references; /* from entries, the log and handles */
    size_t links;      /* entries whose live meaning it is */
    size_t handles;
    uint64_t number;
    mode_t mode;
    int64_t created, modified, changed, synced_modified;
    size_t shared_locks;
    bool is_locked;
    uint64_t failed_syncs;
    char label[LABEL_ROOM]; /* the start of its latest name, for the timeline */

    /* A file's. */
    struct content content;
    struct writing writing;

    /* A directory's. */
    struct inode *parent;
    void *index; /* a search tree of the entries */
    struct list entries;
    size_t children, subdirectories;
    size_t unsynced;
    uint64_t pass;
};

static inline bool is_directory(const struct inode *inode)
{
    return inode && S_ISDIR(inode->mode);
}

/* Makes "/" and "/tmp" on a zeroed tree that has its device. False for want of memory. */
bool tree_init(struct tree *tree);

/* The caller has the one reference. Returns NULL for want of memory. */
struct inode *inode_new(struct tree *tree, mode_t mode);
/* Both allow NULL. */
struct inode *inode_share(struct inode *inode);
void inode_release(struct inode *inode);
/* After it has lost a name or a handle. */
void inode_check_use(struct inode *inode);

void inode_touch(struct inode *inode);
/* Returns 0 or -EFBIG. */
int inode_resize(struct inode *file, uint64_t size);
void inode_describe(const struct inode *inode, struct stat *out);
void inode_crash(struct inode *file, struct loss *loss);

/* The live meaning of a name, or NULL. */
struct inode *directory_find(const struct inode *directory, const char *name);

/* Finds or makes one, or gives NULL for want of memory. */
struct dentry *entry_for(struct inode *directory, const char *name);
void entry_set_live(struct dentry *entry, struct inode *inode);
void entry_set_durable(struct dentry *entry, struct inode *inode);
void entry_free_if_unused(struct dentry *entry);

#endif
