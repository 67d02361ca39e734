/* The test: three nodes and their clients, on simulated hosts. */
#ifndef RAFT_EXPLORE_H
#define RAFT_EXPLORE_H

#include <twill.h>

/* Adds the faults and limits to the options. Returns 0 if every seed passes. */
int explore(twill_explore_options *options);

#endif
