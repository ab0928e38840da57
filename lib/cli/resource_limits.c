#include "cli/resource_limits.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"

/* Reads `count` numbers from the start of a small file. A number that is missing, `max` or -1 becomes 0. */
static void read_numbers(const char *directory, const char *name, uint64_t *numbers, size_t count) {
    char path[2 * PATH_MAX];
    char text[64] = "";
    snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, "re");
    if (file && !fgets(text, sizeof text, file)) *text = '\0';
    if (file) fclose(file);
    char *pos = text;
    for (size_t i = 0; i < count; i++) {
        const long long number = strtoll(pos, &pos, 10);
        numbers[i] = number > 0 ? (uint64_t)number : 0;
    }
}

static void apply_cgroup_limits(sl_cgroup_limits *limits, const char *directory, bool unified) {
    uint64_t memory = 0;
    uint64_t quota[2] = {}; /* CPU time quota and its period */
    read_numbers(directory, unified ? "memory.max" : "memory.limit_in_bytes", &memory, 1);
    read_numbers(directory, unified ? "cpu.max" : "cpu.cfs_quota_us", quota, 2);
    if (!unified && quota[0]) read_numbers(directory, "cpu.cfs_period_us", &quota[1], 1);
    if (memory) limits->memory = SL_MIN(limits->memory, memory);
    if (quota[0] && quota[1]) limits->cpu_count = SL_MIN(limits->cpu_count, (quota[0] + quota[1] - 1) / quota[1]);
}

sl_cgroup_limits sl_read_cgroup_limits(const char *membership_path, const char *root) {
    sl_cgroup_limits limits = {.cpu_count = UINT64_MAX, .memory = UINT64_MAX};
    FILE *file = fopen(membership_path, "re");
    if (!file) return limits;
    char line[PATH_MAX / 2];
    while (fgets(line, sizeof line, file)) { /* number:controllers:path */
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        char *group = strsep(&rest, "\n");
        if (!group || (*controllers && !strstr(controllers, "memory") && !strstr(controllers, "cpu"))) continue;
        for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
            char directory[PATH_MAX];
            *end = '\0';
            snprintf(directory, sizeof directory, "%s/%s%s", root, controllers, group);
            apply_cgroup_limits(&limits, directory, !*controllers);
        }
    }
    fclose(file);
    return limits;
}

static sl_cgroup_limits read_process_limits(void) {
    return sl_read_cgroup_limits("/proc/self/cgroup", "/sys/fs/cgroup");
}

size_t sl_get_cpu_count(void) {
    cpu_set_t allowed;
    const long count =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
    const uint64_t quota = read_process_limits().cpu_count;
    return SL_MIN((uint64_t)SL_MAX(count, 1), quota);
}

size_t sl_get_memory_limit(void) {
    const uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    const uint64_t cgroup_limit = read_process_limits().memory;
    struct rlimit address_space = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &address_space);
    return SL_MIN(SL_MIN(installed, cgroup_limit), address_space.rlim_cur);
}

double sl_get_monotonic_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
