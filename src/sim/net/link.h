/* One direction between two hosts: whether a packet gets through, and when. */
#ifndef TWILL_SIM_NET_LINK_H
#define TWILL_SIM_NET_LINK_H

#include "sim/host.h"
#include "sim/net/wire.h"

struct link_state {
    bool is_cut;
    twill_link_options options;
};

/* It is made on first use, and lasts for the run. */
struct link {
    struct twill_host *from;
    struct twill_host *to;
    struct list_node node;
    uint64_t random;
    uint64_t rules_version; /* that `set` is from */
    struct link_state set;
    struct link_state injected;
    struct wire datagrams;
    twill_time last_in_order; /* when the last datagram that was not held back arrives */
};

enum link_fault { LINK_LOSS, LINK_REPEAT, LINK_REORDER };

/* NULL if there is no memory. */
struct link *link_between(struct twill_host *from, struct twill_host *to);
void links_free(struct network *network);

bool link_is_cut(struct link *link);
/* Whether the fault strikes the next packet, which `what` names for the timeline. */
bool link_draw_fault(struct link *link, enum link_fault fault, const char *what);
int64_t link_draw_delay(struct link *link);

/* Whether a call that names these hosts, of which either may be NULL, means the link. */
bool link_matches(const struct link *link, const struct twill_host *from,
                  const struct twill_host *to);

/* Add to the program's rules. They return 0 or -ENOMEM. */
int links_set_cut(struct network *network, const struct twill_host *from,
                  const struct twill_host *to, bool is_cut);
int links_set_options(struct network *network, const struct twill_host *from,
                      const struct twill_host *to, const twill_link_options *options);

#endif
