/* The CPU quota of a process's control groups, v1 and v2. */
#ifndef TWILL_OS_CGROUP_H
#define TWILL_OS_CGROUP_H

/*
 * The tightest quota on the process's group or a visible ancestor, in CPUs rounded up, or UINT_MAX
 * if none can be read. The files have the forms of /proc/self/cgroup and /proc/self/mountinfo.
 */
unsigned cgroup_cpu_limit(const char *membership_file, const char *mounts_file);

#endif
