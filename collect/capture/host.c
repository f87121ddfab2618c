#include "collect/capture/host.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "collect/events/pmu.h"

#define CPU_FOLDER "%s/devices/system/cpu"
#define NODE_FOLDER "%s/devices/system/node"

static const char *copy_field(struct arena *arena, const struct buffer *text, const char *key)
{
    const char *value = find_field(buffer_text(text), key);
    return value ? arena_strndup(arena, value, strcspn(value, "\n")) : NULL;
}

static void describe_processor(const struct system *system, struct arena *arena,
                               struct perf_features *features)
{
    struct buffer text = {0};
    read_text(&text, "%s/cpuinfo", system->procfs);
    features->cpu_description = copy_field(arena, &text, "model name");
    const char *vendor = copy_field(arena, &text, "vendor_id");
    const char *family = copy_field(arena, &text, "cpu family");
    const char *model = copy_field(arena, &text, "model");
    const char *stepping = copy_field(arena, &text, "stepping");
    if (vendor && family && model && stepping)
        features->cpu_id = arena_printf(arena, "%s,%s,%s,%s", vendor, family, model, stepping);
    else if (read_text(&text, CPU_FOLDER "/cpu0/regs/identification/midr_el1", system->sysfs))
        features->cpu_id = arena_strdup(arena, buffer_text(&text));
    read_text(&text, "%s/meminfo", system->procfs);
    const char *total = find_field(buffer_text(&text), "MemTotal");
    features->total_memory_kb = total ? strtoull(total, NULL, 10) : 0;
    features->line_size = (uint32_t)read_number(
        0, CPU_FOLDER "/cpu0/cache/index0/coherency_line_size", system->sysfs);
    buffer_free(&text);
}

static void describe_command(const struct system *system, struct arena *arena,
                             struct perf_features *features)
{
    struct buffer text = {0};
    read_text(&text, "%s/self/cmdline", system->procfs);
    const char *copy = arena_copy(arena, buffer_text(&text), text.size + 1, 1);
    const char **words = copy ? arena_array(arena, text.size + 1, sizeof *words) : NULL;
    for (size_t at = 0; words && at < text.size; at += strlen(copy + at) + 1)
        words[features->command_line.count++] = copy + at;
    features->command_line.items = words;
    buffer_free(&text);
}

static struct cpu_place read_place(const struct system *system, uint32_t cpu)
{
    /* core_id repeats between clusters and dies, so a core is known by its first thread. */
    id_list siblings = {0};
    read_cpu_list(&siblings, CPU_FOLDER "/cpu%u/topology/thread_siblings_list", system->sysfs, cpu);
    struct cpu_place place = {
        .socket = (uint32_t)read_number(
            UNKNOWN_ID, CPU_FOLDER "/cpu%u/topology/physical_package_id", system->sysfs, cpu),
        .core = siblings.count ? siblings.items[0] : UNKNOWN_ID,
    };
    VEC_FREE(&siblings);
    return place;
}

static bool describe_cpus(const struct system *system, const id_list *nodes, struct arena *arena,
                          struct perf_features *features)
{
    id_list cpus = {0};
    if (!system_online_cpus(system, &cpus))
        return false;
    features->cpus_online = (uint32_t)cpus.count;
    read_cpu_list(&cpus, CPU_FOLDER "/present", system->sysfs);
    uint32_t count = features->cpus_available = cpus.items[cpus.count - 1] + 1;
    VEC_FREE(&cpus);
    struct cpu_place *places = arena_array(arena, count, sizeof *places);
    if (!places)
        return false;
    for (uint32_t cpu = 0; cpu < count; cpu++)
        places[cpu] = read_place(system, cpu);
    VEC_EACH (node, nodes) {
        read_cpu_list(&cpus, NODE_FOLDER "/node%u/cpulist", system->sysfs, *node);
        VEC_EACH (cpu, &cpus)
            if (*cpu < count)
                places[*cpu].node = *node;
        VEC_FREE(&cpus);
    }
    features->cpus.items = places;
    features->cpus.count = count;
    return true;
}

static int by_start(const void *a, const void *b)
{
    return compare_u64(((const struct memory_range *)a)->start,
                       ((const struct memory_range *)b)->start);
}

static bool describe_memory(const struct system *system, const id_list *nodes, struct arena *arena,
                            struct perf_features *features)
{
    struct buffer text = {0};
    read_text(&text, "%s/devices/system/memory/block_size_bytes", system->sysfs);
    uint64_t block_size = strtoull(buffer_text(&text), NULL, 16);
    buffer_free(&text);
    VEC(struct memory_range) ranges = {0};
    bool ok = true;
    for (size_t i = 0; block_size && i < nodes->count; i++) {
        id_list blocks = {0};
        uint32_t node = nodes->items[i];
        read_numbered_entries(&blocks, "memory", NODE_FOLDER "/node%u", system->sysfs, node);
        for (size_t b = 0; ok && b < blocks.count; b++) {
            uint64_t start = blocks.items[b] * block_size;
            if (b && blocks.items[b - 1] + 1 == blocks.items[b])
                ranges.items[ranges.count - 1].end += block_size;
            else
                ok = VEC_PUSH(&ranges, (struct memory_range){start, start + block_size, node});
        }
        VEC_FREE(&blocks);
    }
    VEC_SORT(&ranges, by_start);
    if (ok && ranges.count) {
        features->memory.items =
            arena_copy(arena, ranges.items, ranges.count, sizeof *ranges.items);
        features->memory.count = ranges.count;
        ok = features->memory.items != NULL;
    }
    VEC_FREE(&ranges);
    return ok;
}

static bool describe_pmus(const struct system *system, struct arena *arena,
                          struct perf_features *features)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, PMU_FOLDER, system->sysfs);
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0)
        return true;
    features->pmus.items = arena_array(arena, (size_t)count + 1, sizeof *features->pmus.items);
    bool ok = features->pmus.items != NULL;
    struct buffer cpus = {0};
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        int64_t type = read_number(-1, "%s/%s/type", folder, name);
        if (ok && type >= 0) {
            struct pmu_entry *pmu = &features->pmus.items[features->pmus.count++];
            pmu->type = (uint32_t)type;
            pmu->name = arena_strdup(arena, name);
            if (read_text(&cpus, "%s/%s/cpus", folder, name))
                pmu->cpus = arena_strdup(arena, buffer_text(&cpus));
            ok = pmu->name != NULL;
        }
        free(entries[i]);
    }
    free(entries);
    buffer_free(&cpus);
    return ok;
}

bool host_describe(const struct system *system, bool with_memory, struct arena *arena,
                   struct perf_features *features)
{
    struct utsname names;
    if (uname(&names) == 0) {
        features->hostname = arena_strdup(arena, names.nodename);
        features->os_release = arena_strdup(arena, names.release);
        features->arch_name = system->arch == ARCH_X86_64    ? "x86_64"
                              : system->arch == ARCH_AARCH64 ? "aarch64"
                                                             : arena_strdup(arena, names.machine);
    }
    features->arch = system->arch;
    features->perf_version = "auxc2c " AUXC2C_VERSION;
    describe_processor(system, arena, features);
    describe_command(system, arena, features);
    id_list nodes = {0};
    read_numbered_entries(&nodes, "node", NODE_FOLDER, system->sysfs);
    bool ok = describe_cpus(system, &nodes, arena, features) &&
              (!with_memory || describe_memory(system, &nodes, arena, features)) &&
              describe_pmus(system, arena, features);
    VEC_FREE(&nodes);
    return ok;
}
