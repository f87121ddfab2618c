/* The sections are read anew, since the reader keeps only what the analysis needs. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "perfdata/perf_text.h"
#include "perfdata/read/reader.h"
#include "perfdata/text/text.h"

enum {
    LARGEST_SHOWN_SECTION = 16 << 20,
};

struct shown_section {
    const struct perf_file *file;
    struct cursor in;
    struct buffer *out;
};

static void put_string(struct shown_section *section, const char *before, const char *after)
{
    uint32_t size = cursor_u32(&section->in);
    buffer_puts(section->out, before);
    put_file_text(section->out, cursor_take(&section->in, size), size);
    buffer_puts(section->out, after);
}

static void skip_string(struct cursor *in)
{
    cursor_take(in, cursor_u32(in));
}

/* Counts down a list, and ends it early where the section does. */
static bool has_more(const struct shown_section *section, uint64_t *left)
{
    return !section->in.failed && (*left)--;
}

static void put_cpu_count(struct shown_section *section)
{
    uint32_t available = cursor_u32(&section->in), online = cursor_u32(&section->in);
    buffer_printf(section->out, "# nrcpus online : %u\n# nrcpus avail : %u\n", online, available);
}

static void put_total_memory(struct shown_section *section)
{
    buffer_printf(section->out, "# total memory : %" PRIu64 " kB\n", cursor_u64(&section->in));
}

static void put_command_line(struct shown_section *section)
{
    buffer_puts(section->out, "# cmdline : ");
    struct buffer word = {0};
    VEC_EACH (text, &section->file->features.command_line) {
        buffer_truncate(&word, 0);
        put_file_text(&word, (const uint8_t *)*text, SIZE_MAX);
        for (size_t i = 0; i < word.size; i++)
            buffer_printf(section->out, "%s%c", word.bytes[i] == '\'' ? "\\" : "", word.bytes[i]);
        buffer_u8(section->out, ' ');
    }
    section->out->failed |= word.failed;
    buffer_free(&word);
    buffer_u8(section->out, '\n');
}

static void put_events(struct shown_section *section)
{
    struct cursor *in = &section->in;
    uint64_t left = cursor_u32(in), attr_size = cursor_u32(in);
    in->failed |= attr_size < SMALLEST_ATTR_SIZE;
    while (has_more(section, &left)) {
        struct cursor stored = *in;
        const uint8_t *bytes = cursor_take(in, attr_size);
        uint64_t ids = cursor_u32(in);
        if (in->failed)
            return;
        put_string(section, "# event : name = ", ", ");
        for (bool is_first = true; has_more(section, &ids); is_first = false)
            buffer_printf(section->out, "%s%" PRIu64 "%s", is_first ? ", id = { " : ", ",
                          cursor_u64(in), ids ? "" : " }");
        struct event_attr attr = decode_attr(bytes, attr_size, in->swap);
        cursor_u32(&stored);
        attr.size = cursor_u32(&stored);
        put_attr(section->out, &attr);
        buffer_u8(section->out, '\n');
    }
}

static void put_siblings(struct shown_section *section, struct cursor list, const char *label)
{
    struct shown_section own = {section->file, list, section->out};
    for (uint64_t left = cursor_u32(&own.in); has_more(&own, &left);)
        put_string(&own, label, "\n");
}

/* Gives a cursor on the list of strings that it passes over. */
static struct cursor take_strings(struct shown_section *section)
{
    struct cursor start = section->in;
    for (uint64_t left = cursor_u32(&section->in); has_more(section, &left);)
        skip_string(&section->in);
    return start;
}

static void put_cpu_topology(struct shown_section *section)
{
    struct cursor *in = &section->in;
    uint32_t cpus = section->file->features.cpus_available;
    struct cursor sockets = take_strings(section), threads = take_strings(section), places = *in;
    bool has_places = cursor_take_array(in, cpus, 8) && cpus;
    struct cursor dies = take_strings(section), count = dies;
    bool has_dies = cursor_u32(&count) && !in->failed;
    put_siblings(section, sockets, "# sibling sockets : ");
    put_siblings(section, dies, "# sibling dies    : ");
    put_siblings(section, threads, "# sibling threads : ");
    for (uint32_t cpu = 0; has_places && cpu < cpus; cpu++) {
        buffer_printf(section->out, "# CPU %u: Core ID %d, ", cpu, (int)cursor_u32(&places));
        if (has_dies)
            buffer_printf(section->out, "Die ID %d, ", (int)cursor_u32(in));
        buffer_printf(section->out, "Socket ID %d\n", (int)cursor_u32(&places));
    }
    if (!has_places)
        buffer_puts(section->out, "# Core ID and Socket ID information is not available\n");
}

static void put_numa_topology(struct shown_section *section)
{
    struct cursor *in = &section->in;
    for (uint64_t left = cursor_u32(in); has_more(section, &left);) {
        uint32_t node = cursor_u32(in);
        uint64_t total = cursor_u64(in), unused = cursor_u64(in);
        buffer_printf(section->out,
                      "# node%u meminfo  : total = %" PRIu64 " kB, free = %" PRIu64 " kB\n# node%u",
                      node, total, unused, node);
        put_string(section, " cpu list : ", "\n");
    }
}

static void put_pmus(struct shown_section *section)
{
    uint64_t left = cursor_u32(&section->in);
    buffer_puts(section->out, left ? "# pmu mappings: " : "# pmu mappings: not available");
    while (has_more(section, &left)) {
        uint32_t type = cursor_u32(&section->in);
        put_string(section, "", " = ");
        buffer_printf(section->out, "%u%s", type, left ? ", " : "");
    }
    buffer_u8(section->out, '\n');
}

static void put_groups(struct shown_section *section)
{
    struct cursor *in = &section->in;
    uint64_t next_free = 0;
    for (uint64_t left = cursor_u32(in); has_more(section, &left);) {
        uint32_t size = cursor_u32(in);
        const uint8_t *name = cursor_take(in, size);
        uint64_t leader = cursor_u32(in), end = leader + cursor_u32(in);
        if (in->failed || leader < next_free || end > section->file->events.count)
            return;
        next_free = end;
        buffer_puts(section->out, "# group: ");
        put_file_text(section->out, name, size && *name == '{' ? 0 : size);
        for (uint64_t i = leader; i < end; i++) {
            buffer_u8(section->out, i == leader ? '{' : ',');
            put_file_text(section->out, (const uint8_t *)section->file->events.items[i].name,
                          SIZE_MAX);
        }
        buffer_puts(section->out, "}\n");
    }
}

static void put_caches(struct shown_section *section)
{
    struct cursor *in = &section->in;
    struct buffer *out = section->out;
    const size_t type_and_size_width = 24;
    buffer_puts(out, "# CPU cache info:\n");
    cursor_u32(in);
    for (uint64_t left = cursor_u32(in); has_more(section, &left);) {
        buffer_printf(out, "#  L%u ", cursor_u32(in));
        cursor_take(in, 12);
        size_t start = out->size;
        put_string(section, "", " ");
        struct cursor next = *in;
        uint32_t room = cursor_u32(&next);
        const uint8_t *size = cursor_take(&next, room);
        size_t used = out->size - start + (size ? strnlen((const char *)size, room) : 0);
        buffer_printf(out, "%*s", (int)(type_and_size_width - min_u64(used, type_and_size_width)),
                      "");
        put_string(section, "", " ");
        put_string(section, "[", "]\n");
    }
}

static void put_sample_times(struct shown_section *section)
{
    uint64_t first = cursor_u64(&section->in), last = cursor_u64(&section->in);
    buffer_printf(section->out,
                  "# time of first sample : %" PRIu64 ".%06" PRIu64 "\n"
                  "# time of last sample : %" PRIu64 ".%06" PRIu64 "\n"
                  "# sample duration : %10.3f ms\n",
                  first / 1000000000, first / 1000 % 1000000, last / 1000000000,
                  last / 1000 % 1000000, (double)(last - first) / 1e6);
}

/* The set bits as ranges, "0-19,32". Gives their number. */
static uint64_t put_bit_ranges(struct cursor *in, uint64_t bits, struct buffer *out)
{
    uint64_t count = 0, run = 0, word = 0;
    for (uint64_t bit = 0; bit <= bits && !in->failed; bit++) {
        if (bit % 64 == 0 && bit < bits)
            word = cursor_u64(in);
        if (bit < bits && (word & BIT(bit % 64))) {
            if (!run++)
                buffer_printf(out, "%s%" PRIu64, count ? "," : "", bit);
            count++;
            continue;
        }
        if (run > 1)
            buffer_printf(out, "-%" PRIu64, bit - 1);
        run = 0;
    }
    return count;
}

static void put_memory_topology(struct shown_section *section)
{
    struct cursor *in = &section->in;
    struct buffer ranges = {0};
    cursor_u64(in);
    uint64_t block = cursor_u64(in), left = cursor_u64(in);
    buffer_printf(section->out, "# memory nodes (nr %" PRIu64 ", block size 0x%" PRIx64 "):\n",
                  left, block);
    while (has_more(section, &left)) {
        uint64_t node = cursor_u64(in);
        cursor_u64(in);
        buffer_truncate(&ranges, 0);
        uint64_t size = block * put_bit_ranges(in, cursor_u64(in), &ranges);
        const char *unit = "BKMG";
        for (; size >= 1024 && unit[1]; size /= 1024)
            unit++;
        buffer_printf(section->out, "#  %3" PRIu64 " [%" PRIu64 "%c]: %s\n", node, size, *unit,
                      buffer_text(&ranges));
    }
    section->out->failed |= ranges.failed;
    buffer_free(&ranges);
}

static void put_clock_resolution(struct shown_section *section)
{
    buffer_printf(section->out, "# clockid frequency: %" PRIu64 " MHz\n",
                  cursor_u64(&section->in) * 1000);
}

static void put_directory_version(struct shown_section *section)
{
    buffer_printf(section->out, "# directory data version : %" PRIu64 "\n",
                  cursor_u64(&section->in));
}

static void put_compression(struct shown_section *section)
{
    struct cursor *in = &section->in;
    cursor_u32(in);
    uint32_t method = cursor_u32(in), level = cursor_u32(in), ratio = cursor_u32(in);
    buffer_printf(section->out, "# compressed : %s, level = %u, ratio = %u\n",
                  method == 1 ? "Zstd" : "Unknown", level, ratio);
}

static void put_capability_list(struct shown_section *section)
{
    uint64_t left = cursor_u32(&section->in);
    buffer_puts(section->out, left ? " pmu capabilities: " : " pmu capabilities: not available");
    while (has_more(section, &left)) {
        put_string(section, "", "=");
        put_string(section, "", left ? ", " : "");
    }
    buffer_u8(section->out, '\n');
}

static void put_cpu_capabilities(struct shown_section *section)
{
    buffer_puts(section->out, "# cpu");
    put_capability_list(section);
}

/* Each PMU's name follows its list. */
static void put_pmu_capabilities(struct shown_section *section)
{
    for (uint64_t pmus = cursor_u32(&section->in); has_more(section, &pmus);) {
        struct shown_section list = *section;
        for (uint64_t left = 2 * (uint64_t)cursor_u32(&section->in); has_more(section, &left);)
            skip_string(&section->in);
        put_string(section, "# ", "");
        put_capability_list(&list);
    }
}

static const char *clock_name(uint32_t clock)
{
    static const char *const names[] = {[CLOCK_REALTIME] = "realtime",
                                        [CLOCK_MONOTONIC] = "monotonic",
                                        [CLOCK_MONOTONIC_RAW] = "monotonic_raw",
                                        [CLOCK_BOOTTIME] = "boottime",
                                        [CLOCK_TAI] = "tai"};
    return clock < COUNT_OF(names) && names[clock] ? names[clock] : "(not found)";
}

static void put_local_time(struct buffer *out, time_t time, bool is_numeric)
{
    struct tm parts;
    char text[64] = "";
    if (localtime_r(&time, &parts))
        strftime(text, sizeof text, is_numeric ? "%F %T" : "%a %b %e %T %Y", &parts);
    buffer_puts(out, text);
}

static void put_reference_time(struct shown_section *section)
{
    struct cursor *in = &section->in;
    cursor_u32(in);
    uint32_t clock = cursor_u32(in);
    uint64_t wall = cursor_u64(in), own = cursor_u64(in), microseconds = wall / 1000 % 1000000;
    buffer_printf(section->out, "# clockid: %s (%u)\n# reference time: ", clock_name(clock), clock);
    put_local_time(section->out, (time_t)(wall / 1000000000), true);
    buffer_printf(section->out,
                  ".%06" PRIu64 " = %" PRIu64 ".%06" PRIu64 " (TOD) = %" PRIu64 ".%09" PRIu64
                  " (%s)\n",
                  microseconds, wall / 1000000000, microseconds, own / 1000000000, own % 1000000000,
                  clock_name(clock));
}

static void put_hybrid_topology(struct shown_section *section)
{
    buffer_puts(section->out, "# hybrid cpu system:\n");
    for (uint64_t left = cursor_u32(&section->in); has_more(section, &left);) {
        put_string(section, "# ", " cpu list : ");
        put_string(section, "", "\n");
    }
}

/* By feature number. A `label` is followed by the section's one string, unless it ends the line. */
static const struct section_style {
    const char *name, *label;
    void (*put)(struct shown_section *section);
    bool is_long;
} styles[NAMED_FEATURES] = {
    [1] = {.name = "TRACING_DATA"},
    {.name = "BUILD_ID"},
    {"HOSTNAME", .label = "# hostname : "},
    {"OSRELEASE", .label = "# os release : "},
    {"VERSION", .label = "# perf version : "},
    {"ARCH", .label = "# arch : "},
    {"NRCPUS", .put = put_cpu_count},
    {"CPUDESC", .label = "# cpudesc : "},
    {"CPUID", .label = "# cpuid : "},
    {"TOTAL_MEM", .put = put_total_memory},
    {"CMDLINE", .put = put_command_line},
    {"EVENT_DESC", .put = put_events},
    {"CPU_TOPOLOGY", .put = put_cpu_topology, .is_long = true},
    {"NUMA_TOPOLOGY", .put = put_numa_topology, .is_long = true},
    {"BRANCH_STACK", .label = "# contains samples with branch stack\n"},
    {"PMU_MAPPINGS", .put = put_pmus},
    {"GROUP_DESC", .put = put_groups},
    {"AUXTRACE", .label = "# contains AUX area data (e.g. instruction trace)\n"},
    {"STAT", .label = "# contains stat data\n"},
    {"CACHE", .put = put_caches, .is_long = true},
    {"SAMPLE_TIME", .put = put_sample_times},
    {"MEM_TOPOLOGY", .put = put_memory_topology, .is_long = true},
    {"CLOCKID", .put = put_clock_resolution},
    {"DIR_FORMAT", .put = put_directory_version},
    {.name = "BPF_PROG_INFO"},
    {.name = "BPF_BTF"},
    {"COMPRESSED", .put = put_compression},
    {"CPU_PMU_CAPS", .put = put_cpu_capabilities},
    {"CLOCK_DATA", .put = put_reference_time},
    {"HYBRID_TOPOLOGY", .put = put_hybrid_topology, .is_long = true},
    {"PMU_CAPS", .put = put_pmu_capabilities},
};

static bool put_section(const struct perf_file *file, unsigned feature, struct buffer *out,
                        struct error *error)
{
    const struct section_style *style = &styles[feature];
    struct region place = file->private->sections[feature];
    size_t size = min_u64(place.end - place.start, LARGEST_SHOWN_SECTION);
    uint8_t *bytes = malloc(size + 1);
    bool ok = (bytes || FAIL_MEMORY(error)) &&
              perf_file_read(file, place.stream, place.start, bytes, size, error);
    struct shown_section section = {file, cursor_over(bytes, ok ? size : 0), out};
    section.in.swap = file->is_foreign_order;
    if (style->put)
        style->put(&section);
    else if (style->label && strchr(style->label, '\n'))
        buffer_puts(out, style->label);
    else if (style->label)
        put_string(&section, style->label, "\n");
    free(bytes);
    return ok;
}

static void put_frame(const struct perf_file *file, struct buffer *out)
{
    const struct perf_file_private *private = file->private;
    struct stat status;
    buffer_puts(out, "# ========\n# captured on    : ");
    if (private->streams.count && fstat(private->streams.items->fd, &status) == 0)
        put_local_time(out, status.st_mtime, false);
    buffer_printf(out,
                  "\n# header version : 1\n# data offset    : %" PRIu64
                  "\n# data size      : %" PRIu64 "\n# feat offset    : %" PRIu64 "\n",
                  private->data.offset, private->data.size,
                  private->data.offset + private->data.size);
}

static void put_missing(const struct perf_file *file, struct buffer *out)
{
    buffer_puts(out, "# missing features: ");
    for (unsigned feature = 1; feature < NAMED_FEATURES; feature++)
        if (!(file->private->has_section & BIT(feature)))
            buffer_printf(out, "%s ", styles[feature].name);
    buffer_u8(out, '\n');
}

bool perf_text_header(const struct perf_file *file, bool is_full, struct buffer *out,
                      struct error *error)
{
    static const char rule[] = "# ========\n#\n";
    put_frame(file, out);
    /* In a pipe the features come after the header has ended. */
    buffer_puts(out, file->is_pipe ? rule : "");
    for (unsigned feature = 1; feature < NAMED_FEATURES; feature++) {
        if (!(file->private->has_section & BIT(feature)))
            continue;
        if (styles[feature].is_long && !is_full)
            buffer_printf(out, "# %s info available, use -I to display\n", styles[feature].name);
        else if (!put_section(file, feature, out, error))
            return false;
    }
    if (!file->is_pipe) {
        put_missing(file, out);
        buffer_puts(out, rule);
    }
    return !out->failed || FAIL_MEMORY(error);
}
