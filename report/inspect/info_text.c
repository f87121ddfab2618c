#include <inttypes.h>

#include "base/text.h"
#include "report/inspect/info.h"
#include "report/printer.h"
#include "symbols/binary/build_id.h"
#include "synth/usage.h"

const char *info_form(const struct recording *recording)
{
    if (recording->snapshot_folder)
        return "snapshot";
    return recording->file->is_directory ? "directory" : recording->file->is_pipe ? "pipe" : "file";
}

const char *sample_field_name(unsigned bit)
{
    static const char *const names[] = {"IP",
                                        "TID",
                                        "TIME",
                                        "ADDR",
                                        "READ",
                                        "CALLCHAIN",
                                        "ID",
                                        "CPU",
                                        "PERIOD",
                                        "STREAM_ID",
                                        "RAW",
                                        "BRANCH_STACK",
                                        "REGS_USER",
                                        "STACK_USER",
                                        "WEIGHT",
                                        "DATA_SRC",
                                        "IDENTIFIER",
                                        "TRANSACTION",
                                        "REGS_INTR",
                                        "PHYS_ADDR",
                                        "AUX",
                                        "CGROUP",
                                        "DATA_PAGE_SIZE",
                                        "CODE_PAGE_SIZE",
                                        "WEIGHT_STRUCT"};
    return bit < COUNT_OF(names) ? names[bit] : NULL;
}

const char *own_part_name(uint32_t tag)
{
    static const char *const names[] = {[PART_RECORDER] = "recorder",
                                        [PART_HEAP] = "allocations",
                                        [PART_CODE] = "captured code",
                                        [PART_VDSO] = "vdso",
                                        [PART_NAMESPACES] = "namespaces",
                                        [PART_CONTENT_HASHES] = "content hashes",
                                        [PART_JIT_NAMES] = "jit names",
                                        [PART_FILE_IDENTITIES] = "file identities",
                                        [PART_CLOCK_MAP] = "clock map",
                                        [PART_USAGE] = "CPU time",
                                        [PART_SHARED_SPACES] = "shared spaces",
                                        [PART_RUNTIME_NAMES] = "runtime names",
                                        [PART_SLEEPS] = "sleeps",
                                        [PART_KERNEL] = "kernel functions"};
    return tag < COUNT_OF(names) ? names[tag] : NULL;
}

static void start_row(struct printer *out, const char *title)
{
    print_format(out, "%-14s", title);
}

static void text_row(struct printer *out, const char *title, const char *text)
{
    if (!text)
        return;
    start_row(out, title);
    print_untrusted(out, text);
    print_char(out, '\n');
}

static void count_row(struct printer *out, const char *title, uint64_t count, const char *unit)
{
    if (count)
        print_format(out, "%-14s%" PRIu64 "%s\n", title, count, unit);
}

static void print_trace(struct printer *out, uint32_t kind, const struct trace_size *size)
{
    print_format(out, "%-14s%s, %" PRIu64 " bytes in ", "Trace", aux_kind_name(kind), size->bytes);
    if (size->buffers || !size->samples)
        print_format(out, "%" PRIu64 " buffer%s%s", size->buffers, text_plural(size->buffers),
                     size->samples ? " and " : "\n");
    if (size->samples)
        print_format(out, "%" PRIu64 " sample%s\n", size->samples, text_plural(size->samples));
}

static void print_file(struct printer *out, const struct recording *recording,
                       const struct trace_size *trace)
{
    const struct perf_file *file = recording->file;
    text_row(out, "Recording", file->path);
    print_format(out, "%-14s%s%s%s%s\n", "Form", info_form(recording),
                 file->is_compressed ? ", compressed" : "",
                 file->is_foreign_order ? ", big-endian" : "",
                 file->is_cut_short ? ", cut short" : "");
    count_row(out, "Size", file->size, " bytes");
    text_row(out, "Recorder", file->features.perf_version);
    if (file->features.command_line.count)
        start_row(out, "Command");
    for (size_t i = 0; i < file->features.command_line.count; i++) {
        print_untrusted(out, file->features.command_line.items[i]);
        print_char(out, i + 1 < file->features.command_line.count ? ' ' : '\n');
    }
    if (file->last_time)
        print_format(out, "%-14s%.6f to %.6f s\n", "Sample times", (double)file->first_time / 1e9,
                     (double)file->last_time / 1e9);
    struct cpu_usage usage;
    recording_usage(recording, &usage);
    if (usage.is_known)
        print_format(out, "%-14s%.3f s in user code, %.3f s in the kernel\n", "CPU time",
                     (double)usage.user_ns / 1e9, (double)usage.kernel_ns / 1e9);
    count_row(out, "Lost samples", file->lost_samples, "");
    if (file->aux_kind)
        print_trace(out, file->aux_kind, trace);
    for (uint32_t tag = PART_RECORDER; own_part_name(tag); tag++) {
        uint64_t size = 0;
        VEC_EACH (part, &file->own_parts)
            size += part->tag == tag ? part->size : 0;
        if (size)
            print_format(out, "%-14s%s, %" PRIu64 " bytes\n", "Also holds", own_part_name(tag),
                         size);
    }
    count_row(out, "Skipped", file->unknown_features, " feature sections of unknown kinds");
}

static void print_machine(struct printer *out, const struct perf_features *features)
{
    text_row(out, "Host", features->hostname);
    text_row(out, "Kernel", features->os_release);
    text_row(out, "Architecture", features->arch_name);
    text_row(out, "CPU", features->cpu_description);
    text_row(out, "CPU id", features->cpu_id);
    count_row(out, "CPUs online", features->cpus_online, "");
    count_row(out, "Cache line", features->line_size, " bytes");
    count_row(out, "Memory", features->total_memory_kb / 1024, " MiB");
}

static void print_event(struct printer *out, const struct perf_event *event)
{
    const struct event_attr *attr = &event->attr;
    print_text(out, "  ");
    print_untrusted(out, event->name);
    print_format(out, ": %" PRIu64 " sample%s\n    type %u", event->sample_count,
                 text_plural(event->sample_count), attr->type);
    if (event->pmu) {
        print_text(out, " (");
        print_untrusted(out, event->pmu);
        print_char(out, ')');
    }
    print_format(out, ", config %#" PRIx64 ", %s %" PRIu64 ", precise %" PRIu64 "\n   ",
                 attr->config, attr->flags & ATTR_FREQ ? "frequency" : "period", attr->period,
                 bits_of(attr->flags, 15, 16));
    for (unsigned bit = 0; sample_field_name(bit); bit++)
        if (attr->sample_type & BIT(bit))
            print_format(out, " %s", sample_field_name(bit));
    print_char(out, '\n');
}

static void print_record_count(struct printer *out, const char *name, uint64_t count)
{
    if (count)
        print_format(out, "  %-20s%12" PRIu64 "\n", name, count);
}

static void print_contents(struct printer *out, const struct perf_file *file)
{
    print_text(out, "\nEvents\n");
    VEC_EACH (event, &file->events)
        print_event(out, event);
    print_text(out, "\nRecords\n");
    for (uint32_t type = 0; type < RECORD_TYPE_COUNT; type++)
        print_record_count(out, perf_record_name(type), file->record_counts[type]);
    print_record_count(out, "(unknown, skipped)", file->unknown_records);
    print_record_count(out, "(damaged, skipped)", file->damaged_records);
    if (file->features.build_ids.count)
        print_text(out, "\nBuild-ids\n");
    VEC_EACH (entry, &file->features.build_ids) {
        print_format(out, "  %-40s ", build_id_text(&entry->id).hex);
        print_untrusted(out, entry->path);
        print_char(out, '\n');
    }
}

bool info_write_text(const struct recording *recording, FILE *out, struct error *error)
{
    struct trace_size trace;
    if (!trace_size_of(recording->file, &trace, error))
        return false;
    struct printer *printer = printer_create(out);
    if (!printer)
        return FAIL_MEMORY(error);
    print_file(printer, recording, &trace);
    print_machine(printer, &recording->file->features);
    if (!recording->snapshot_folder)
        print_contents(printer, recording->file);
    bool ok = printer_finish(printer, error);
    printer_destroy(printer);
    return ok;
}
