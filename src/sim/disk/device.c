#include "sim/disk/device.h"

#include "base/random.h"
#include "core/wait/wait.h"
#include "sim/simulation.h"

#define DEFAULT_CAPACITY (UINT64_C(1) << 40)
/* Any number will do that sets this stream apart from the host's others. */
#define STREAM UINT64_C(0x6469736b00000000)

enum { LATENCY_DOUBLINGS = 6 };

void device_init(struct device *device, struct twill_host *host)
{
    uint64_t state = random_next(&(uint64_t){host->simulation->seed}) ^ (STREAM + host->index);
    *device = (struct device){.host = host, .random = random_next(&state)};
}

twill_time device_draw_end(struct device *device, enum pace pace)
{
    const int64_t usual = (pace == PACE_SYNC ? 64 * TWILL_US : TWILL_US)
                          << random_below(&device->random, LATENCY_DOUBLINGS);
    const int64_t least =
        MAX(device->chosen.latency ? device->chosen.latency : usual, device->injected.latency);
    device->host->has_begun_sync |= pace == PACE_SYNC;
    return twill_after(least + (int64_t)(random_next(&device->random) % (uint64_t)least));
}

static int wait_until(enum wait_mode mode, const twill_io *io, twill_time end)
{
    struct twill_fiber *const self = wait_self();
    wait_prepare(self, mode, WAIT_FILE, io);
    const int error = wait_block(self, mode, end);
    wait_stop_if_crashed(error);
    return error;
}

/* A helper thread may take a real call before anything looks at its deadline, even a past one. */
bool device_acts_first(struct device *device)
{
    return random_below(&device->random, 2) && !wait_is_signalled(wait_self());
}

int device_queue(struct device *device, enum pace pace, const twill_io *io, twill_time deadline)
{
    if (device_acts_first(device)) {
        device_work(device, pace, io);
        return 0;
    }
    const twill_time end = device_draw_end(device, pace);
    const int error = wait_until(WAIT_UNTIL_SIGNALLED, io, MIN(end, deadline));
    const bool has_lasted = end <= deadline && end <= device->host->simulation->now;
    return error == -ETIMEDOUT && has_lasted ? 0 : error;
}

void device_work(struct device *device, enum pace pace, const twill_io *io)
{
    device_work_until(io, device_draw_end(device, pace));
}

void device_work_until(const twill_io *io, twill_time end)
{
    (void)wait_until(WAIT_GUARDED, io, end);
}

void device_work_part(struct device *device, const twill_io *io, twill_time end)
{
    const int64_t left = end - device->host->simulation->now;
    if (left > 0)
        device_work_until(io, end - (int64_t)(random_next(&device->random) % (uint64_t)left));
}

static unsigned percent_of(const twill_disk_options *options, enum mishap mishap)
{
    const unsigned percents[] = {[MISHAP_READ] = options->read_error_percent,
                                 [MISHAP_WRITE] = options->write_error_percent,
                                 [MISHAP_SYNC] = options->sync_error_percent,
                                 [MISHAP_NO_SPACE] = options->no_space_percent};
    return percents[mishap];
}

bool device_fails(struct device *device, enum mishap mishap, const char *name)
{
    static const char *const texts[] = {[MISHAP_READ] = "a read fails",
                                        [MISHAP_WRITE] = "a write fails",
                                        [MISHAP_SYNC] = "a sync fails",
                                        [MISHAP_NO_SPACE] = "space runs out for a moment"};
    const unsigned percent =
        MAX(percent_of(&device->chosen, mishap), percent_of(&device->injected, mishap));
    const bool fails = random_below(&device->random, 100) < percent;
    if (fails)
        journal_note(device->host, "disk: %s: %s", name, texts[mishap]);
    return fails;
}

uint64_t device_capacity(const struct device *device)
{
    return device->chosen.capacity ? device->chosen.capacity : DEFAULT_CAPACITY;
}

uint64_t device_grant(struct device *device, uint64_t wanted, const char *name)
{
    const uint64_t pages = device_capacity(device) / PAGE_BYTES;
    const uint64_t left = pages - MIN(pages, device->pages_used);
    if (wanted > left) {
        journal_note(device->host, "disk: %s: the disk is full", name);
        return left;
    }
    if (wanted > 0 && device_fails(device, MISHAP_NO_SPACE, name))
        return random_next(&device->random) % wanted;
    return wanted;
}

bool device_require(const struct device *device, bool has_memory)
{
    if (!has_memory)
        device->host->simulation->error = -ENOMEM;
    return has_memory;
}

int64_t device_time(const struct device *device)
{
    return host_wall_time(device->host);
}
