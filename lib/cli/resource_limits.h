/* resource_limits.h: CPU and memory available to this process, including container limits. */
#pragma once
#include <stddef.h>
#include <stdint.h>

size_t sl_get_cpu_count(void);         /* at least 1 */
size_t sl_get_memory_limit(void);      /* bytes */
double sl_get_monotonic_seconds(void); /* CLOCK_MONOTONIC */

typedef struct {
    uint64_t cpu_count, memory; /* UINT64_MAX if unlimited */
} sl_cgroup_limits;

/* Returns the lowest limits of a cgroup (version 1 or 2) and its ancestors. `membership_path` is a file such as
 * /proc/self/cgroup, and `root` is the cgroup mount point. */
sl_cgroup_limits sl_read_cgroup_limits(const char *membership_path, const char *root);
