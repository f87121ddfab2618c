/* The feature sections: what a recording says about its machine and its events. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/limits.h"
#include "base/text.h"
#include "perfdata/read/reader.h"

enum {
    LARGEST_SECTION = 256 << 20,
    MOST_PMUS = 4096,
};

const char *take_string(struct reader *reader, struct cursor *in)
{
    uint32_t size = cursor_u32(in);
    const uint8_t *text = cursor_take(in, size);
    return in->failed ? NULL : reader_text(reader, text, size);
}

static void parse_text(struct reader *reader, struct cursor *in, const char **field)
{
    const char *text = take_string(reader, in);
    *field = text && *text ? text : NULL;
}

static void add_build_id(struct reader *reader, uint16_t misc, struct cursor body)
{
    const size_t with_pid = 4, id_room = 24;
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    /* The oldest entries lack the pid; their path then starts where the padding would be. */
    bool lacks_pid = cursor_left(&body) > with_pid + id_room && load_u32(body.at) != UNKNOWN_ID &&
                     (body.at[id_room] == '/' || body.at[id_room] == '[') &&
                     !(misc & MISC_BUILD_ID_SIZE);
    cursor_take(&body, lacks_pid ? 0 : with_pid);
    const uint8_t *id = cursor_take(&body, id_room);
    if (!id)
        return;
    struct build_id_entry entry = {.id.size = sizeof entry.id.bytes,
                                   .kernel = mode == PERF_RECORD_MISC_KERNEL,
                                   .path = reader_text(reader, body.at, cursor_left(&body))};
    if ((misc & MISC_BUILD_ID_SIZE) && id[sizeof entry.id.bytes] < entry.id.size)
        entry.id.size = id[sizeof entry.id.bytes];
    memcpy(entry.id.bytes, id, entry.id.size);
    reader->out_of_memory |= !VEC_PUSH(&reader->private->build_ids, entry);
}

void parse_build_ids(struct reader *reader, struct cursor *in)
{
    while (cursor_left(in) && !in->failed) {
        cursor_u32(in);
        uint16_t misc = cursor_u16(in);
        uint64_t size = (uint64_t)cursor_u16(in) - RECORD_HEADER_SIZE;
        const uint8_t *body = cursor_take(in, size);
        if (body)
            add_build_id(reader, misc, cursor_over(body, size));
    }
}

static void parse_command_line(struct reader *reader, struct cursor *in)
{
    uint32_t count = cursor_u32(in);
    in->failed |= count > cursor_left(in) / 4;
    if (in->failed)
        return;
    const char **words = arena_array(&reader->private->memory.arena, count + 1, sizeof *words);
    reader->out_of_memory |= !words;
    for (uint32_t i = 0; words && i < count; i++)
        words[i] = take_string(reader, in);
    if (words && !in->failed) {
        reader->file->features.command_line.items = words;
        reader->file->features.command_line.count = count;
    }
}

static void parse_event_descriptions(struct reader *reader, struct cursor *in)
{
    uint32_t count = cursor_u32(in), attr_size = cursor_u32(in);
    for (uint32_t i = 0; i < count && !in->failed; i++) {
        cursor_take(in, attr_size);
        uint32_t id_count = cursor_u32(in);
        const char *name = take_string(reader, in);
        struct cursor ids = *in;
        cursor_take_array(in, id_count, 8);
        uint32_t event = i;
        uint64_t id = id_count ? cursor_u64(&ids) : 0;
        if (id && event_with_id(&reader->private->index, id) != UNKNOWN_ID)
            event = event_with_id(&reader->private->index, id);
        if (!in->failed && event < reader->file->events.count)
            reader->file->events.items[event].name = name;
    }
}

static void parse_groups(struct reader *reader, struct cursor *in)
{
    uint64_t next_free = 0;
    for (uint32_t left = cursor_u32(in); left && !in->failed; left--) {
        take_string(reader, in);
        uint64_t leader = cursor_u32(in), members = cursor_u32(in);
        in->failed |= leader < next_free || leader + members > reader->file->events.count;
        next_free = leader + members;
        for (uint64_t i = leader; i < next_free && !in->failed; i++)
            reader->file->events.items[i].group_leader = (uint32_t)leader;
    }
}

static void parse_pmus(struct reader *reader, struct cursor *in)
{
    for (uint32_t left = cursor_u32(in); left && !in->failed; left--) {
        struct pmu_entry pmu = {.type = cursor_u32(in)};
        pmu.name = take_string(reader, in);
        in->failed |= reader->private->pmus.count >= MOST_PMUS;
        if (!in->failed)
            reader->out_of_memory |= !VEC_PUSH(&reader->private->pmus, pmu);
    }
}

static void parse_hybrid_pmus(struct reader *reader, struct cursor *in)
{
    for (uint64_t left = min_u64(cursor_u32(in), MOST_PMUS); left && !in->failed; left--) {
        const char *name = take_string(reader, in), *cpus = take_string(reader, in);
        VEC_EACH (pmu, &reader->private->pmus)
            if (pmu->name == name)
                pmu->cpus = cpus;
    }
}

static void set_line_size(struct reader *reader, uint32_t size)
{
    if (size >= 16 && size <= 1024 && !(size & (size - 1)))
        reader->file->features.line_size = size;
}

static void parse_caches(struct reader *reader, struct cursor *in)
{
    in->failed |= cursor_u32(in) != 1;
    for (uint32_t left = cursor_u32(in); left && !in->failed; left--) {
        uint32_t level = cursor_u32(in), line_size = cursor_u32(in);
        cursor_take(in, 8);
        const char *type = take_string(reader, in);
        cursor_take(in, cursor_u32(in));
        cursor_take(in, cursor_u32(in));
        if (!in->failed && level == 1 && strcmp(type, "Instruction") != 0 &&
            line_size > reader->file->features.line_size)
            set_line_size(reader, line_size);
    }
}

/* Pairs of C strings. "event_type_info" has a line "name,type,config" for each event. */
static void parse_simpleperf_meta(struct reader *reader, struct cursor *in)
{
    static const char key[] = "event_type_info";
    const uint8_t *found = memmem(in->at, cursor_left(in), key, sizeof key);
    if (!found)
        return;
    cursor_take(in, (size_t)(found - in->at) + sizeof key);
    const char *line = reader_text(reader, in->at, cursor_left(in));
    VEC_EACH (event, &reader->file->events) {
        event->name = reader_text(reader, line, strcspn(line, ",\n"));
        line += strcspn(line, "\n");
        line += *line == '\n';
    }
}

static void parse_cpu_count(struct reader *reader, struct cursor *in)
{
    reader->file->features.cpus_available = cursor_u32(in);
    reader->file->features.cpus_online = cursor_u32(in);
}

static void parse_total_memory(struct reader *reader, struct cursor *in)
{
    reader->file->features.total_memory_kb = cursor_u64(in);
}

static void parse_line_size(struct reader *reader, struct cursor *in)
{
    set_line_size(reader, cursor_u32(in));
}

/* A section is parsed by a function, or is one string that goes to a field of the features. */
static const struct section_type {
    const char *name;
    void (*parse)(struct reader *reader, struct cursor *in);
    size_t text_field;
} section_types[] = {
    [FEATURE_BUILD_ID] = {"build-ids", parse_build_ids, 0},
    [FEATURE_HOSTNAME] = {"host name", NULL, offsetof(struct perf_features, hostname)},
    [FEATURE_OS_RELEASE] = {"kernel release", NULL, offsetof(struct perf_features, os_release)},
    [FEATURE_VERSION] = {"recorder version", NULL, offsetof(struct perf_features, perf_version)},
    [FEATURE_ARCH] = {"architecture", NULL, offsetof(struct perf_features, arch_name)},
    [FEATURE_CPU_COUNT] = {"CPU count", parse_cpu_count, 0},
    [FEATURE_CPU_DESCRIPTION] = {"CPU name", NULL, offsetof(struct perf_features, cpu_description)},
    [FEATURE_CPU_ID] = {"CPU model", NULL, offsetof(struct perf_features, cpu_id)},
    [FEATURE_TOTAL_MEMORY] = {"memory size", parse_total_memory, 0},
    [FEATURE_COMMAND_LINE] = {"command line", parse_command_line, 0},
    [FEATURE_EVENT_DESCRIPTIONS] = {"event names", parse_event_descriptions, 0},
    [FEATURE_CPU_TOPOLOGY] = {"CPU topology", parse_cpu_topology, 0},
    [FEATURE_NUMA_TOPOLOGY] = {"NUMA topology", parse_numa_topology, 0},
    [FEATURE_PMU_MAPPINGS] = {"PMU names", parse_pmus, 0},
    [FEATURE_GROUPS] = {"event groups", parse_groups, 0},
    [FEATURE_CACHE] = {"caches", parse_caches, 0},
    [FEATURE_MEMORY_TOPOLOGY] = {"memory topology", parse_memory_topology, 0},
    [FEATURE_HYBRID_TOPOLOGY] = {"hybrid topology", parse_hybrid_pmus, 0},
    [FEATURE_LINE_SIZE] = {"cache line size", parse_line_size, 0},
    [FEATURE_SIMPLEPERF_META] = {"simpleperf notes", parse_simpleperf_meta, 0},
};

static bool is_known(uint64_t feature)
{
    return feature <= FEATURE_LAST_OF_PERF + 1 ||
           (feature >= FEATURE_FIRST_OF_SIMPLEPERF && feature <= FEATURE_LAST_OF_SIMPLEPERF);
}

void notice_feature(struct reader *reader, uint64_t feature, struct region section)
{
    struct perf_file_private *private = reader->private;
    if (feature < NAMED_FEATURES && section.start <= section.end &&
        !(private->has_section & BIT(feature))) {
        private->has_section |= BIT(feature);
        private->sections[feature] = section;
    }
    if (feature == FEATURE_COMMAND_LINE && section.start < section.end)
        reader->out_of_memory |= !VEC_PUSH(&private->command_lines, section);
}

bool read_feature(struct reader *reader, uint64_t feature, struct region section,
                  struct error *error)
{
    uint64_t size = section.end - section.start;
    if (feature == FEATURE_OWN)
        return read_own_section(reader, section, error);
    reader->file->unknown_features += !is_known(feature);
    /* An empty section is how perf says that it found nothing, and how a pipe's features end. */
    if (feature >= COUNT_OF(section_types) || !section_types[feature].name || !size)
        return true;
    const struct section_type *type = &section_types[feature];
    size = min_u64(size, LARGEST_SECTION);
    uint8_t *bytes = malloc(size);
    if (!bytes)
        return FAIL_MEMORY(error);
    struct cursor in = cursor_over(bytes, size);
    in.swap = reader->file->is_foreign_order;
    bool ok = perf_file_read(reader->file, section.stream, section.start, bytes, size, error);
    if (ok && type->parse)
        type->parse(reader, &in);
    else if (ok)
        parse_text(reader, &in,
                   (const char **)((char *)&reader->file->features + type->text_field));
    if (in.failed)
        warnings_add(reader->warnings,
                     "%s: the section with the %s is damaged; going on without it.",
                     reader->file->path, type->name);
    free(bytes);
    const struct perf_features *features = &reader->file->features;
    if (ok && max_u64(features->cpus_available, features->cpus_online) > LIMIT_CPUS)
        return FAIL(error, ERROR_LIMIT,
                    "%s: claims more than %u CPUs, so it is damaged; record again",
                    reader->file->path, LIMIT_CPUS);
    return ok;
}

static enum arch arch_named(const char *name)
{
    if (!name)
        return ARCH_UNKNOWN;
    if (strcmp(name, "x86_64") == 0 || strcmp(name, "amd64") == 0)
        return ARCH_X86_64;
    if (strcmp(name, "x86") == 0 || (name[0] == 'i' && text_ends_with(name, "86")))
        return ARCH_I386;
    if (text_starts_with(name, "aarch64") || strcmp(name, "arm64") == 0)
        return ARCH_AARCH64;
    return text_starts_with(name, "arm") ? ARCH_ARM : ARCH_UNKNOWN;
}

static int order_ranges(const void *a, const void *b)
{
    const struct memory_range *first = a, *second = b;
    int order = compare_u64(first->start, second->start);
    return order ? order : compare_u64(first->node, second->node);
}

void finish_features(struct reader *reader)
{
    struct perf_features *features = &reader->file->features;
    struct perf_file_private *private = reader->private;
    features->arch = arch_named(features->arch_name);
    VEC_SORT(&private->ranges, order_ranges);
    features->memory.items = private->ranges.items;
    features->memory.count = private->ranges.count;
    features->build_ids.items = private->build_ids.items;
    features->build_ids.count = private->build_ids.count;
    features->cpus.items = private->cpus.items;
    features->cpus.count = private->cpus.count;
    features->pmus.items = private->pmus.items;
    features->pmus.count = private->pmus.count;
}
