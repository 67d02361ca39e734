#include "sim/disk.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/options.h"
#include "base/random.h"
#include "core/sched/observe.h"
#include "sim/disk/handle.h"
#include "sim/disk/names.h"
#include "sim/disk/path_calls.h"
#include "sim/simulation.h"

#define LONGEST_LATENCY (TWILL_SEC * 24 * 60 * 60)

struct disk {
    struct tree tree;
    struct list handles;
};

/* NULL for want of memory. */
static struct disk *disk_of(struct twill_host *host)
{
    if (host->disk)
        return host->disk;
    struct disk *const disk = memory_zeroed(1, sizeof *disk);
    if (!disk)
        return NULL;
    device_init(&disk->tree.device, host);
    if (tree_init(&disk->tree))
        return host->disk = disk;
    free(disk);
    return NULL;
}

int disk_open(twill_io **out, const char *path, int flags, const twill_open_options *options,
              twill_time deadline)
{
    int error = wait_enter(deadline);
    if (error)
        return error;
    struct disk *const disk = disk_of(twill_host_self());
    if (!disk)
        return -ENOMEM;
    if (deadline != TWILL_NOWAIT)
        error = device_queue(&disk->tree.device, PACE_CACHE, NULL, deadline);
    else if (!options->try_cache || !open_only_reads(flags))
        error = -ETIMEDOUT;
    return error ? error : handle_open(out, &disk->tree, &disk->handles, path, flags, options);
}

ssize_t disk_serve_path(const struct file_request *request, twill_time deadline)
{
    struct disk *const disk = disk_of(twill_host_self());
    if (!disk)
        return -ENOMEM;
    struct device *const device = &disk->tree.device;
    /* A crash after a listing was made would leak it. */
    if (request->verb == PATH_LIST || !device_acts_first(device)) {
        const int error = device_queue(device, PACE_CACHE, NULL, deadline);
        return error ? error : path_serve(&disk->tree, request);
    }
    const int result = path_serve(&disk->tree, request);
    device_work(device, PACE_CACHE, NULL);
    return result;
}

/* Each log is as likely as any other, so that a long one does not hide the short. */
static uint64_t pick_unsynced_stamp(struct tree *tree)
{
    uint64_t *const random = &tree->device.random;
    const struct log *picked = &tree->log;
    uint32_t candidates = picked->length > 0;
    LIST_FOR_EACH (node, &tree->files) {
        const struct log *const log = &container_of(node, struct inode, node)->content.log;
        if (log->length > 0 && random_below(random, ++candidates) == 0)
            picked = log;
    }
    return log_pick_stamp(picked, random);
}

static void crash(struct tree *tree)
{
    struct loss loss = loss_draw(&tree->device.random, pick_unsynced_stamp(tree));
    names_crash(tree, &loss);
    LIST_FOR_EACH (node, &tree->files)
        inode_crash(container_of(node, struct inode, node), &loss);
}

void disk_end_process(struct twill_host *host)
{
    if (!host->disk)
        return;
    handles_detach_all(&host->disk->handles);
    if (host->is_machine_down)
        crash(&host->disk->tree);
}

void disk_free(struct disk *disk)
{
    if (!disk)
        return;
    handles_detach_all(&disk->handles);
    names_sync_all(&disk->tree);
    inode_release(disk->tree.root);
    DEBUG_ASSERT(list_is_empty(&disk->tree.files) && disk->tree.device.pages_used == 0);
    free(disk);
}

static bool is_valid(const twill_disk_options *options)
{
    return options->latency >= 0 && options->latency <= LONGEST_LATENCY &&
           options->read_error_percent <= 100 && options->write_error_percent <= 100 &&
           options->sync_error_percent <= 100 && options->no_space_percent <= 100;
}

int twill_disk_set(twill_host *host, const twill_disk_options *given)
{
    twill_disk_options options;
    if (!options_read(&options, sizeof options, sizeof options, given) || !is_valid(&options))
        return -EINVAL;
    if (!caller_is_simulated())
        return -ENOTSUP;
    if (!host)
        return -EINVAL;
    scheduling_point();
    struct disk *const disk = disk_of(host);
    if (!disk)
        return -ENOMEM;
    struct device *const device = &disk->tree.device;
    device->chosen = options;
    journal_note(host,
                 "disk: %.3f ms, %" PRIu64 " bytes; fails %u%% of reads, %u%% of writes, "
                 "%u%% of syncs, %u%% for space",
                 (double)options.latency / TWILL_MS, device_capacity(device),
                 options.read_error_percent, options.write_error_percent,
                 options.sync_error_percent, options.no_space_percent);
    return 0;
}

void disk_inject(struct twill_host *host, const twill_disk_options *options)
{
    struct disk *const disk = disk_of(host);
    if (disk)
        disk->tree.device.injected = options ? *options : (twill_disk_options){0};
    else
        host->simulation->error = -ENOMEM;
}
