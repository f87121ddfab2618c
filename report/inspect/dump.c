#include "report/inspect/dump.h"

#include <inttypes.h>
#include <stdlib.h>

#include "perfdata/records.h"
#include "report/printer.h"
#include "symbols/binary/build_id.h"

struct dump {
    const struct recording *recording;
    const struct source *trace; /* the one that can list packets, or NULL */
    struct printer *out;
    size_t next_buffer;
};

/*
 * The leading fields of a record's body. Each is a name, a colon and a type: d and x are 64 bits
 * in decimal and hex, i and w 32 bits likewise, h 16 bits, b a build-id, s the text that follows.
 */
static const char *const layouts[RECORD_TYPE_COUNT] = {
    [RECORD_MMAP] = "pid:i tid:i start:x length:x offset:x path:s",
    [RECORD_LOST] = "id:d lost:d",
    [RECORD_COMM] = "pid:i tid:i comm:s",
    [RECORD_EXIT] = "pid:i parent_pid:i tid:i parent_tid:i",
    [RECORD_THROTTLE] = "at:d id:d stream_id:d",
    [RECORD_UNTHROTTLE] = "at:d id:d stream_id:d",
    [RECORD_FORK] = "pid:i parent_pid:i tid:i parent_tid:i",
    [RECORD_READ] = "pid:i tid:i value:d",
    [RECORD_MMAP2] = ("pid:i tid:i start:x length:x offset:x major:i minor:i inode:d "
                      "generation:d prot:w flags:w path:s"),
    [RECORD_AUX] = "offset:x size:x flags:x",
    [RECORD_ITRACE_START] = "pid:i tid:i",
    [RECORD_LOST_SAMPLES] = "lost:d",
    [RECORD_SWITCH_CPU_WIDE] = "other_pid:i other_tid:i",
    [RECORD_NAMESPACES] = "pid:i tid:i count:d",
    [RECORD_KSYMBOL] = "address:x length:i type:h flags:h name:s",
    [RECORD_BPF_EVENT] = "type:h flags:h id:i",
    [RECORD_CGROUP] = "id:d path:s",
    [RECORD_TEXT_POKE] = "address:x old_size:h new_size:h",
    [RECORD_AUX_OUTPUT_HW_ID] = "hardware_id:x",
    [RECORD_CALLCHAIN_DEFERRED] = "cookie:x count:d",
    [RECORD_HEADER_TRACING_DATA] = "size:i",
    [RECORD_HEADER_BUILD_ID] = "pid:i",
    [RECORD_ID_INDEX] = "count:d",
    [RECORD_AUXTRACE_INFO] = "kind:i reserved:i",
    [RECORD_AUXTRACE] = "size:x offset:x reference:x queue:i tid:i cpu:i",
    [RECORD_EVENT_UPDATE] = "kind:d id:d",
    [RECORD_TIME_CONV] = "shift:d multiplier:d zero:d",
    [RECORD_HEADER_FEATURE] = "feature:d",
};
static const char MMAP2_WITH_BUILD_ID[] =
    "pid:i tid:i start:x length:x offset:x build_id:b prot:w flags:w path:s";

static void print_value(struct printer *out, char type, struct cursor *in)
{
    if (type == 'd' || type == 'h') {
        print_decimal(out, type == 'd' ? cursor_u64(in) : cursor_u16(in), 0, ' ');
    } else if (type == 'i') {
        print_id(out, cursor_u32(in), 0);
    } else if (type == 'x' || type == 'w') {
        print_text(out, "0x");
        print_hex(out, type == 'x' ? cursor_u64(in) : cursor_u32(in), 0);
    } else if (type == 'b') {
        const uint8_t *bytes = cursor_take(in, 24);
        struct build_id id =
            bytes ? build_id_from(bytes + 4, min_u64(bytes[0], 20)) : (struct build_id){0};
        print_text(out, build_id_text(&id).hex);
    } else {
        char *text = strndup((const char *)in->at, cursor_left(in));
        print_untrusted(out, text ? text : "");
        free(text);
    }
}

static void print_fields(struct printer *out, const char *layout, struct cursor *in)
{
    for (const char *colon; layout && (colon = strchr(layout, ':')); layout += *layout == ' ') {
        print_char(out, ' ');
        print_bytes(out, layout, (size_t)(colon - layout));
        print_char(out, '=');
        print_value(out, colon[1], in);
        layout = colon + 2;
    }
}

static void print_words(struct printer *out, const char *title, struct words words)
{
    if (!words.count)
        return;
    print_format(out, "\n    %s:", title);
    for (size_t i = 0; i < words.count; i++) {
        print_text(out, " 0x");
        print_hex(out, word_at(words, i), 0);
    }
}

static void print_registers(struct printer *out, const char *title, struct registers registers)
{
    print_words(out, title,
                (struct words){registers.values, (size_t)__builtin_popcountll(registers.mask)});
}

/* Leaves out what is zero. */
static void print_number(struct printer *out, const char *name, uint64_t value, bool in_hex)
{
    if (value)
        print_format(out, in_hex ? " %s=0x%" PRIx64 : " %s=%" PRIu64, name, value);
}

static void print_sample_fields(struct printer *out, const struct perf_sample *sample)
{
    if (sample->tid != UNKNOWN_ID)
        print_format(out, " pid=%d tid=%d", (int)sample->pid, (int)sample->tid);
    if (sample->cpu != UNKNOWN_ID)
        print_format(out, " cpu=%u", sample->cpu);
    print_number(out, "time", sample->time, false);
    print_number(out, "ip", sample->ip, true);
    print_number(out, "addr", sample->address, true);
    print_number(out, "id", sample->id, false);
    print_number(out, "stream_id", sample->stream_id, false);
    print_number(out, "period", sample->period, false);
    print_number(out, "weight", sample->weight, false);
    print_number(out, "ins_lat", sample->instruction_latency, false);
    print_number(out, "retire_lat", sample->retire_latency, false);
    print_number(out, "data_src", sample->data_source, true);
    print_number(out, "transaction", sample->transaction, true);
    print_number(out, "phys_addr", sample->physical, true);
    print_number(out, "cgroup", sample->cgroup, false);
    print_number(out, "data_page_size", sample->data_page_size, false);
    print_number(out, "code_page_size", sample->code_page_size, false);
    print_number(out, "raw_bytes", sample->raw.size, false);
    print_number(out, "stack_bytes", sample->user_stack.size, false);
    print_number(out, "aux_bytes", sample->aux.size, false);
    print_words(out, "counters", sample->counters);
    print_words(out, "call chain", sample->callchain);
    print_words(out, "branches (from, to, flags)", sample->branches);
    print_registers(out, "user registers", sample->user_registers);
    print_registers(out, "interrupt registers", sample->interrupt_registers);
}

static bool dump_packets(struct dump *dump, const struct aux_buffer *buffer, const uint8_t *trace,
                         struct error *error)
{
    struct buffer text = {0};
    if (dump->trace)
        dump->trace->type->dump_trace(dump->trace, buffer, trace, &text);
    print_bytes(dump->out, text.bytes, text.size);
    bool ok = !text.failed || FAIL_MEMORY(error);
    buffer_free(&text);
    return ok;
}

static bool print_trace(struct dump *dump, const struct aux_buffer *buffer, const uint8_t *trace,
                        struct error *error)
{
    for (size_t at = 0; !dump->trace && at < buffer->size; at++) {
        if (at % 16 == 0)
            print_format(dump->out, "  %08zx: ", at);
        print_text(dump->out, trace[at] < 16 ? " 0" : " ");
        print_hex(dump->out, trace[at], 0);
        if (at % 16 == 15 || at + 1 == buffer->size)
            print_char(dump->out, '\n');
    }
    return dump_packets(dump, buffer, trace, error);
}

static bool dump_sample(struct dump *dump, const struct perf_record *record, struct error *error)
{
    const struct perf_event *event = perf_sample_event(dump->recording->file, record);
    struct perf_sample sample;
    if (!event || !perf_sample_parse(event, record, &sample)) {
        print_text(dump->out, event ? " (too short)\n" : " (of no known event)\n");
        return true;
    }
    print_text(dump->out, " event=");
    print_untrusted(dump->out, event->name);
    print_sample_fields(dump->out, &sample);
    print_char(dump->out, '\n');
    struct aux_buffer buffer = {.tid = sample.tid, .cpu = sample.cpu, .size = sample.aux.size};
    return !buffer.size || print_trace(dump, &buffer, sample.aux.bytes, error);
}

/* Shows the trace that follows an AUXTRACE record, which ends at `end`. */
static bool dump_aux_buffer(struct dump *dump, uint32_t stream, uint64_t end, struct error *error)
{
    const struct perf_file *file = dump->recording->file;
    if (dump->next_buffer == file->aux_buffers.count)
        return true;
    const struct aux_buffer *buffer = &file->aux_buffers.items[dump->next_buffer];
    if (buffer->stream != stream || buffer->position != end)
        return true;
    dump->next_buffer++;
    uint8_t *trace = malloc(buffer->size + 1);
    bool ok = (trace || FAIL_MEMORY(error)) &&
              perf_file_read(file, stream, end, trace, buffer->size, error) &&
              print_trace(dump, buffer, trace, error);
    free(trace);
    return ok;
}

static void dump_other(struct dump *dump, const struct perf_record *record)
{
    const uint16_t has_build_id = 1 << 14;
    struct cursor in = cursor_over(record->bytes + 8, record->size - 8u);
    if (record->type == RECORD_MMAP2 && (record->misc & has_build_id))
        print_fields(dump->out, MMAP2_WITH_BUILD_ID, &in);
    else if (record->type < RECORD_TYPE_COUNT)
        print_fields(dump->out, layouts[record->type], &in);
    if (record->type == RECORD_AUXTRACE_INFO)
        print_words(dump->out, "words", (struct words){in.at, cursor_left(&in) / 8});
    struct sideband_record stamp = perf_record_stamp(dump->recording->file, record);
    if (stamp.time)
        print_format(dump->out, " (time=%" PRIu64 " cpu=%d tid=%d)", stamp.time, (int)stamp.cpu,
                     (int)stamp.tid);
    print_text(dump->out, in.failed ? " (too short)\n" : "\n");
}

static bool dump_record(void *context, const struct perf_record *record, uint32_t stream,
                        uint64_t position, struct error *error)
{
    struct dump *dump = context;
    const char *name = perf_record_name(record->type);
    print_format(dump->out, "%u:0x%" PRIx64 " [%u bytes, misc 0x%x] ", stream, position,
                 record->size, record->misc);
    if (name)
        print_text(dump->out, name);
    else
        print_format(dump->out, "unknown type %u", record->type);
    if (record->type != RECORD_SAMPLE)
        dump_other(dump, record);
    else if (!dump_sample(dump, record, error))
        return false;
    if (record->type == RECORD_AUXTRACE &&
        !dump_aux_buffer(dump, stream, position + record->size, error))
        return false;
    return printer_check(dump->out, error);
}

static bool dump_bare_trace(struct dump *dump, struct error *error)
{
    VEC_EACH (buffer, &dump->recording->file->aux_buffers)
        if (!dump_aux_buffer(dump, buffer->stream, buffer->position, error) ||
            !printer_check(dump->out, error))
            return false;
    return true;
}

bool dump_write(struct recording *recording, FILE *out, struct error *error)
{
    struct dump dump = {.recording = recording, .out = printer_create(out)};
    if (!dump.out)
        return FAIL_MEMORY(error);
    VEC_EACH (source, &recording->sources)
        if ((*source)->type->dump_trace)
            dump.trace = *source;
    bool ok = recording->snapshot_folder ? dump_packets(&dump, NULL, NULL, error)
              : recording->file->is_bare
                  ? dump_bare_trace(&dump, error)
                  : perf_file_visit(recording->file, dump_record, &dump, error);
    ok = ok && printer_finish(dump.out, error);
    printer_destroy(dump.out);
    return ok;
}
