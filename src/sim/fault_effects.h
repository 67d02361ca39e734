/* What the faults that last for a while do to links, disks and clocks. They may overlap. */
#ifndef TWILL_SIM_FAULT_EFFECTS_H
#define TWILL_SIM_FAULT_EFFECTS_H

#include "sim/fault_plan.h"
#include "sim/host.h"

enum { TO_HOST = 1, FROM_HOST = 2 };

struct fault {
    struct planned_fault plan;
    uint64_t bit;
    struct twill_host *host;
    struct twill_host *peer; /* at the other end of a broken link */
    unsigned directions;     /* of a cut, as seen from `host` or its side */
    bool spares_reliable;    /* hosts' links, so that clients still reach both sides */
    unsigned percent;
    int64_t amount; /* ns of delay or of skew */
    struct list_node node;
};

/* False if there is no host that it could strike. */
bool fault_pick_targets(struct fault *fault, const struct hosts *hosts);

/* Neither switches. */
void fault_begin(struct fault *fault, struct list *active);
void fault_end(struct fault *fault, struct list *active);

#endif
