#include "perfdata/write/encode.h"

enum {
    STRING_ALIGNMENT = 64,
    /* perf unpacks each compressed record into a buffer of this size. */
    UNPACK_BUFFER_SIZE = 512 * 1024,
};

static size_t padded_size(const char *text)
{
    return align_up(strlen(text) + 1, STRING_ALIGNMENT);
}

static void put_padded(struct buffer *out, const char *text)
{
    buffer_puts(out, text);
    buffer_extend(out, padded_size(text) - strlen(text));
}

void encode_string(struct buffer *out, const char *text)
{
    buffer_u32(out, (uint32_t)padded_size(text));
    put_padded(out, text);
}

static bool put_string(struct buffer *out, const char *text)
{
    if (text)
        encode_string(out, text);
    return text;
}

static bool put_pair(struct buffer *out, uint32_t first, uint32_t second)
{
    buffer_u32(out, first);
    buffer_u32(out, second);
    return true;
}

static bool put_build_ids(const struct perf_features *features, struct buffer *out)
{
    size_t start = out->size;
    VEC_EACH (entry, &features->build_ids) {
        size_t size = 36 + padded_size(entry->path);
        if (size > UINT16_MAX)
            continue;
        buffer_u32(out, 0);
        buffer_u16(out, MISC_BUILD_ID_SIZE |
                            (entry->kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER));
        buffer_u16(out, (uint16_t)size);
        buffer_u32(out, UNKNOWN_ID);
        buffer_append(out, entry->id.bytes, sizeof entry->id.bytes);
        buffer_u32(out, entry->id.size);
        put_padded(out, entry->path);
    }
    return out->size > start;
}

static bool put_command_line(const struct perf_features *features, struct buffer *out)
{
    buffer_u32(out, (uint32_t)features->command_line.count);
    VEC_EACH (word, &features->command_line)
        encode_string(out, *word);
    return features->command_line.count;
}

static bool put_event_descriptions(const struct file_summary *summary, struct buffer *out)
{
    put_pair(out, (uint32_t)summary->event_count, summary->attr_size);
    for (size_t i = 0; i < summary->event_count; i++) {
        const struct perf_event *event = &summary->events[i];
        buffer_append(out, &event->attr, summary->attr_size);
        buffer_u32(out, (uint32_t)event->ids.count);
        encode_string(out, event->name);
        buffer_append(out, event->ids.items, 8 * event->ids.count);
    }
    return true;
}

/* Fills in a count that was written before the things it counts. */
static bool set_count(struct buffer *out, size_t at, uint32_t count)
{
    if (!out->failed)
        memcpy(out->bytes + at, &count, sizeof count);
    return count;
}

static bool put_groups(const struct file_summary *summary, struct buffer *out)
{
    size_t start = out->size;
    uint32_t groups = 0;
    buffer_u32(out, 0);
    for (uint32_t leader = 0, end; leader < summary->event_count; leader = end) {
        end = leader + 1;
        while (end < summary->event_count && summary->events[end].group_leader == leader)
            end++;
        if (end - leader > 1) {
            encode_string(out, "{anon_group}");
            put_pair(out, leader, end - leader);
            groups++;
        }
    }
    return set_count(out, start, groups);
}

static bool put_pmus(const struct perf_features *features, struct buffer *out)
{
    buffer_u32(out, (uint32_t)features->pmus.count);
    VEC_EACH (pmu, &features->pmus) {
        buffer_u32(out, pmu->type);
        encode_string(out, pmu->name);
    }
    return features->pmus.count;
}

static bool put_hybrid_pmus(const struct perf_features *features, struct buffer *out)
{
    size_t start = out->size;
    uint32_t count = 0;
    buffer_u32(out, 0);
    VEC_EACH (pmu, &features->pmus) {
        if (!pmu->cpus)
            continue;
        encode_string(out, pmu->name);
        encode_string(out, pmu->cpus);
        count++;
    }
    return set_count(out, start, count);
}

static bool put_aux_index(const struct file_summary *summary, struct buffer *out)
{
    buffer_u64(out, summary->aux_positions.count);
    VEC_EACH (position, &summary->aux_positions) {
        buffer_u64(out, *position);
        buffer_u64(out, AUXTRACE_RECORD_SIZE);
    }
    return summary->aux_positions.count;
}

/* Only the line size is known, so this describes one first-level cache of no stated size. */
static bool put_cache(const struct perf_features *features, struct buffer *out)
{
    const uint32_t version = 1, caches = 1, level = 1;
    put_pair(out, version, caches);
    put_pair(out, level, features->line_size);
    put_pair(out, 0, 0);
    encode_string(out, "Data");
    encode_string(out, "");
    encode_string(out, "0");
    return features->line_size;
}

static bool put_compression(const struct file_summary *summary, struct buffer *out)
{
    const uint32_t version = 0, zstd = 1;
    put_pair(out, version, zstd);
    put_pair(out, (uint32_t)summary->compression_level, summary->compression_ratio);
    buffer_u32(out, UNPACK_BUFFER_SIZE);
    return summary->compression_level;
}

static bool has_branch_stacks(const struct file_summary *summary)
{
    for (size_t i = 0; i < summary->event_count; i++)
        if (summary->events[i].attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
            return true;
    return false;
}

static const char *arch_name(const struct perf_features *features)
{
    static const char *const names[] = {[ARCH_X86_64] = "x86_64",
                                        [ARCH_I386] = "i686",
                                        [ARCH_AARCH64] = "aarch64",
                                        [ARCH_ARM] = "armv7l"};
    return features->arch_name ? features->arch_name : names[features->arch];
}

static bool put_feature(const struct file_summary *summary, enum feature feature,
                        struct buffer *out)
{
    const struct perf_features *features = summary->features;
    switch (feature) {
    case FEATURE_BUILD_ID:
        return put_build_ids(features, out);
    case FEATURE_HOSTNAME:
        /* Readers tell the word size of a foreign writer by this bit, so it is always set. */
        return put_string(out, features->hostname ? features->hostname : "");
    case FEATURE_OS_RELEASE:
        return put_string(out, features->os_release);
    case FEATURE_VERSION:
        return put_string(out, features->perf_version);
    case FEATURE_ARCH:
        return put_string(out, arch_name(features));
    case FEATURE_CPU_COUNT:
        return cpu_slots(features) &&
               put_pair(out, cpu_slots(features),
                        features->cpus_online ? features->cpus_online : cpu_slots(features));
    case FEATURE_CPU_DESCRIPTION:
        return put_string(out, features->cpu_description);
    case FEATURE_CPU_ID:
        return put_string(out, features->cpu_id);
    case FEATURE_TOTAL_MEMORY:
        buffer_u64(out, features->total_memory_kb);
        return features->total_memory_kb;
    case FEATURE_COMMAND_LINE:
        return put_command_line(features, out);
    case FEATURE_EVENT_DESCRIPTIONS:
        return put_event_descriptions(summary, out);
    case FEATURE_CPU_TOPOLOGY:
        return encode_cpu_topology(features, out);
    case FEATURE_NUMA_TOPOLOGY:
        return encode_numa_topology(features, out);
    case FEATURE_BRANCH_STACK:
        return has_branch_stacks(summary);
    case FEATURE_PMU_MAPPINGS:
        return put_pmus(features, out);
    case FEATURE_GROUPS:
        return put_groups(summary, out);
    case FEATURE_AUXTRACE:
        return put_aux_index(summary, out);
    case FEATURE_CACHE:
        return put_cache(features, out);
    case FEATURE_SAMPLE_TIME:
        buffer_u64(out, summary->first_time);
        buffer_u64(out, summary->last_time);
        return summary->last_time;
    case FEATURE_MEMORY_TOPOLOGY:
        return encode_memory_topology(features, out);
    case FEATURE_COMPRESSED:
        return put_compression(summary, out);
    case FEATURE_HYBRID_TOPOLOGY:
        return put_hybrid_pmus(features, out);
    default:
        return false;
    }
}

bool encode_feature(const struct file_summary *summary, enum feature feature, struct buffer *out)
{
    size_t start = out->size;
    bool present = put_feature(summary, feature, out);
    if (!present)
        buffer_truncate(out, start);
    return present;
}
