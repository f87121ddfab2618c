#include "report/inspect/info.h"
#include "report/json/json_builder.h"
#include "report/printer.h"
#include "symbols/binary/build_id.h"
#include "synth/usage.h"

static void put_file(struct json_builder *json, json_object *root,
                     const struct recording *recording)
{
    const struct perf_file *file = recording->file;
    put_count(json, root, "schema", 1);
    put_text(json, root, "path", file->path);
    put_text(json, root, "form", info_form(recording));
    put_count(json, root, "size", file->size);
    put_bool(json, root, "compressed", file->is_compressed);
    put_bool(json, root, "big_endian", file->is_foreign_order);
    put_bool(json, root, "cut_short", file->is_cut_short);
    put_size(json, root, "first_time", file->first_time);
    put_size(json, root, "last_time", file->last_time);
    put_count(json, root, "lost", file->lost_samples);
}

static void put_usage(struct json_builder *json, json_object *root,
                      const struct recording *recording)
{
    static const char *const cuts[] = {[CUT_AT_SIZE_LIMIT] = "max-size",
                                       [CUT_BY_WRITE_ERROR] = "write-error",
                                       [CUT_UNFINISHED] = "unfinished",
                                       [CUT_BY_DAMAGE] = "damage"};
    struct cpu_usage usage;
    recording_usage(recording, &usage);
    json_object *object = put_object(json, root, "usage");
    put_real(json, object, "wall", (double)usage.wall_ns / 1e9);
    put_real(json, object, "user", usage.is_known ? (double)usage.user_ns / 1e9 : -1);
    put_real(json, object, "kernel", usage.is_known ? (double)usage.kernel_ns / 1e9 : -1);
    put_real(json, object, "unrecorded", usage.is_known ? (double)usage.unrecorded_ns / 1e9 : -1);
    put_text(json, object, "cut", cuts[usage.cut]);
    put_bool(json, object, "end_is_missing", usage.is_cut_short);
}

static void put_header(struct json_builder *json, json_object *header,
                       const struct perf_features *features)
{
    put_text(json, header, "hostname", features->hostname);
    put_text(json, header, "os_release", features->os_release);
    put_text(json, header, "recorder", features->perf_version);
    put_text(json, header, "arch", features->arch_name);
    put_text(json, header, "cpu", features->cpu_description);
    put_text(json, header, "cpu_id", features->cpu_id);
    put_size(json, header, "cpus_available", features->cpus_available);
    put_size(json, header, "cpus_online", features->cpus_online);
    put_size(json, header, "line_size", features->line_size);
    put_size(json, header, "memory_kb", features->total_memory_kb);
    json_object *words = put_array(json, header, "command");
    VEC_EACH (word, &features->command_line)
        put_text(json, words, NULL, *word);
    json_object *topology = put_array(json, header, "topology");
    VEC_EACH (place, &features->cpus) {
        json_object *cpu = put_object(json, topology, NULL);
        put_id(json, cpu, "node", place->node);
        put_id(json, cpu, "socket", place->socket);
        put_id(json, cpu, "core", place->core);
    }
}

static void put_event(struct json_builder *json, json_object *object,
                      const struct perf_event *event)
{
    const struct event_attr *attr = &event->attr;
    put_text(json, object, "name", event->name);
    put_count(json, object, "samples", event->sample_count);
    put_text(json, object, "pmu", event->pmu);
    put_count(json, object, "type", attr->type);
    put_hex(json, object, "config", attr->config);
    put_size(json, object, "period", attr->flags & ATTR_FREQ ? 0 : attr->period);
    put_size(json, object, "frequency", attr->flags & ATTR_FREQ ? attr->period : 0);
    put_count(json, object, "precise", bits_of(attr->flags, 15, 16));
    put_count(json, object, "group_leader", event->group_leader);
    put_count(json, object, "attr_size", attr->size);
    json_object *fields = put_array(json, object, "fields");
    for (unsigned bit = 0; sample_field_name(bit); bit++)
        if (attr->sample_type & BIT(bit))
            put_text(json, fields, NULL, sample_field_name(bit));
}

static void put_records(struct json_builder *json, json_object *root, const struct perf_file *file,
                        uint64_t trace_bytes)
{
    json_object *records = put_object(json, root, "records");
    for (uint32_t type = 0; type < RECORD_TYPE_COUNT; type++)
        if (file->record_counts[type] || type == RECORD_SAMPLE || type == RECORD_MMAP ||
            type == RECORD_MMAP2 || type == RECORD_COMM || type == RECORD_AUXTRACE)
            put_count(json, records, perf_record_name(type), file->record_counts[type]);
    put_count(json, root, "unknown_records", file->unknown_records);
    put_count(json, root, "damaged_records", file->damaged_records);
    put_count(json, root, "unknown_features", file->unknown_features);
    if (!file->aux_kind) {
        put_null(json, root, "trace");
        return;
    }
    json_object *trace = put_object(json, root, "trace");
    put_text(json, trace, "kind", aux_kind_name(file->aux_kind));
    put_count(json, trace, "bytes", trace_bytes);
}

static void put_lists(struct json_builder *json, json_object *root,
                      const struct recording *recording)
{
    const struct perf_file *file = recording->file;
    json_object *list = put_array(json, root, "build_ids");
    VEC_EACH (entry, &file->features.build_ids) {
        json_object *binary = put_object(json, list, NULL);
        struct build_id_text id = build_id_text(&entry->id);
        put_text(json, binary, "id", id.hex);
        put_text(json, binary, "path", entry->path);
    }
    list = put_array(json, root, "parts");
    VEC_EACH (part, &file->own_parts) {
        json_object *object = put_object(json, list, NULL);
        put_count(json, object, "tag", part->tag);
        put_text(json, object, "name", own_part_name(part->tag));
        put_count(json, object, "version", part->version);
        put_count(json, object, "bytes", part->size);
    }
    list = put_array(json, root, "warnings");
    VEC_EACH (warning, &recording->warnings.list)
        put_text(json, list, NULL, *warning);
}

static const char *build_text(json_object *root, const struct recording *recording,
                              uint64_t trace_bytes)
{
    struct json_builder json = {0};
    put_file(&json, root, recording);
    put_usage(&json, root, recording);
    put_header(&json, put_object(&json, root, "header"), &recording->file->features);
    json_object *events = put_array(&json, root, "events");
    VEC_EACH (event, &recording->file->events)
        put_event(&json, put_object(&json, events, NULL), event);
    put_records(&json, root, recording->file, trace_bytes);
    put_lists(&json, root, recording);
    buffer_free(&json.scratch);
    int layout = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    return json.failed ? NULL : json_object_to_json_string_ext(root, layout);
}

bool info_write_json(const struct recording *recording, FILE *out, struct error *error)
{
    struct trace_size trace;
    if (!trace_size_of(recording->file, &trace, error))
        return false;
    struct printer *printer = printer_create(out);
    json_object *root = json_object_new_object();
    const char *text = printer && root ? build_text(root, recording, trace.bytes) : NULL;
    if (text) {
        print_text(printer, text);
        print_char(printer, '\n');
    }
    bool ok = text ? printer_finish(printer, error) : FAIL_MEMORY(error);
    json_object_put(root);
    printer_destroy(printer);
    return ok;
}
