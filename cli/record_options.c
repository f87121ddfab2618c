#include "cli/record_options.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/text.h"
#include "cli/console.h"
#include "collect/events/event_names.h"
#include "collect/recorder.h"
#include "perfdata/format.h"

#define AT(field) offsetof(struct record_options, field)

enum {
    PID_LIMIT = (4 << 20) + 1,
    USUAL_HIGHEST_FREQUENCY = 100000,
    HIGHEST_COMPRESSION = 22,
    USUAL_STACK_BYTES = 8192,
    MOST_STACK_BYTES = 65528,
    SMALLEST_MAX_SIZE = 64 << 10,
    LARGEST_BUFFER = 1 << 30,
};

const struct option_spec record_sampling_options[] = {
    {"source", 0, OPTION_TEXT, AT(source), "auto|pebs|ibs|spe|pt|etm|timer",
     "How to sample; auto, the default, takes the best that works here"},
    {"event", 'e', OPTION_TEXT_LIST, AT(events), "EVENT",
     "Sample this event instead of the source's own; `-e list` shows them"},
    {"freq", 'F', OPTION_NUMBER_OR_MAX, AT(frequency), "HZ",
     "A steady number of samples a second on each busy CPU, or max for the kernel's limit"},
    {"heap", 0, OPTION_FLAG, AT(heap), NULL,
     "Track the program's allocations, to give heap blocks their size and allocation site"},
    {"no-waits", 0, OPTION_FLAG, AT(no_waits), NULL,
     "Do not watch for threads that sleep on locks"},
    {"call-chains", 'g', OPTION_FLAG, AT(call_graph), NULL,
     "Record call chains; the program needs frame pointers"},
    {"call-graph", 0, OPTION_OPTIONAL_TEXT, AT(unwinding), "fp|dwarf|lbr",
     "As in perf: fp is -g; dwarf needs no frame pointers, and keeps 8192 bytes of stack with each "
     "sample, or as many as dwarf,BYTES says; lbr is taken as dwarf. In run, any other value is "
     "that of report"},
    {0},
};

const struct option_spec record_hardware_options[] = {
    {"ldlat", 'l', OPTION_NUMBER, AT(load_latency), "CYCLES",
     "Sample only loads at least this slow (default 30 for pebs)"},
    {"count", 'c', OPTION_NUMBER, AT(period), "N",
     "Sample one event in N, instead of at a frequency"},
    {"all-user", 'u', OPTION_FLAG, AT(all_user), NULL, "Sample only user code"},
    {"all-kernel", 'k', OPTION_FLAG, AT(all_kernel), NULL, "Sample only kernel code"},
    {"user-regs", 0, OPTION_FLAG, AT(user_registers), NULL,
     "Record the user registers, which give heap data its type"},
    {"intr-regs", 'I', OPTION_FLAG, AT(interrupt_registers), NULL,
     "Record the registers at the sample, in the kernel too"},
    {"branch-any", 'b', OPTION_FLAG, AT(branch_stack), NULL,
     "Record the last branches before each sample"},
    {"snapshot", 'S', OPTION_FLAG, AT(snapshots), NULL,
     "Keep only the trace just before each SIGUSR2 and before the end"},
    {"aux-size", 0, OPTION_TEXT, AT(aux_size), "SIZE",
     "The trace buffer for each CPU (default 4M)"},
    {0},
};

const struct option_spec record_field_options[] = {
    {"data", 'd', OPTION_FLAG, AT(addresses), NULL,
     "The data address and source. Hardware sources always have these; a timer's tick has none"},
    {"weight", 'W', OPTION_FLAG, AT(weights), NULL, "The latency, likewise"},
    {"phys-data", 0, OPTION_FLAG, AT(physical_addresses), NULL, "The physical address, likewise"},
    {"sample-cpu", 0, OPTION_FLAG, AT(is_always_on), NULL, "The CPU, which is always recorded"},
    {"timestamp", 'T', OPTION_FLAG, AT(is_always_on), NULL, "The time, likewise"},
    {"period", 'P', OPTION_FLAG, AT(is_always_on), NULL, "The period, likewise"},
    {0},
};

const struct option_spec record_target_options[] = {
    {"pid", 'p', OPTION_TEXT_LIST, AT(pids), "PID,...",
     "Record running processes, with their threads and descendants"},
    {"tid", 't', OPTION_TEXT_LIST, AT(tids), "TID,...",
     "Record only these running threads, and none that they start"},
    {"all-cpus", 'a', OPTION_FLAG, AT(system_wide), NULL, "Record every process"},
    {"cgroup", 'G', OPTION_TEXT, AT(cgroup), "NAME",
     "Record a cgroup, such as a container or a service, and those below it"},
    {"cpu", 'C', OPTION_TEXT, AT(cpus), "LIST", "Sample only on these CPUs, such as 0-3,8"},
    {"delay", 0, OPTION_SECONDS, AT(delay), "TIME", "Wait this long before sampling"},
    {"delay-ms", 'D', OPTION_ANY_NUMBER, AT(delay_ms), "MS",
     "The same in milliseconds, as in perf"},
    {"duration", 0, OPTION_DURATION, AT(duration), "TIME",
     "Stop after sampling this long, such as 10, 100ms or 5m, and send CMD a SIGTERM"},
    {0},
};

const struct option_spec record_file_options[] = {
    {"output", 'o', OPTION_NEW_RECORDING, AT(output), "FILE",
     "Where to write (default perf.data); a file already there becomes FILE.old. In record, - is "
     "standard output, and CMD's own goes to standard error"},
    {"compress", 'z', OPTION_OPTIONAL_TEXT, AT(compress), "LEVEL",
     "Compress with zstd, as the timer does by default. LEVEL is 1 to 22, or 0 for none"},
    {"max-size", 0, OPTION_TEXT, AT(max_size), "SIZE",
     "Stop recording when the file reaches this size, such as 500M"},
    {"buffer-size", 0, OPTION_TEXT, AT(buffer_size), "SIZE",
     "The kernel's sample buffer for each CPU (default 2M)"},
    {"mmap-pages", 'm', OPTION_TEXT, AT(pages), "PAGES[,PAGES]",
     "As in perf: --buffer-size and --aux-size, in pages or with a unit"},
    {0},
};

/* A number of bytes, with K, M, G or T for powers of 1024. Leaves `*size` alone if `text` is NULL.
 */
static bool parse_size(const char *option, const char *text, uint64_t *size, struct error *error)
{
    if (!text)
        return true;
    static const char units[] = "KMGT";
    char *end;
    double value = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        value *= (double)BIT(10 * (unit - units + 1));
        end += 1 + (end[1] == 'i');
    }
    end += toupper((unsigned char)*end) == 'B';
    if (!isdigit((unsigned char)*text) || *end || value < 1 || value > 1e18)
        return FAIL(error, ERROR_USAGE, "%s: '%s' is not a size; write it like 512K, 100M or 2G",
                    option, text);
    *size = (uint64_t)value;
    return true;
}

/* One half of -m: a count of pages, a size with its unit, or nothing. */
static bool parse_pages(const char *text, size_t length, uint64_t *size, struct error *error)
{
    char half[32];
    uint64_t pages;
    snprintf(half, sizeof half, "%.*s", (int)length, text);
    if (!text_to_u64(half, &pages))
        return !length || parse_size("-m", half, size, error);
    *size = min_u64(pages, LARGEST_BUFFER) * (uint64_t)sysconf(_SC_PAGESIZE);
    return pages || FAIL(error, ERROR_USAGE, "-m: 0 pages hold nothing; give 1 or more");
}

static bool parse_buffers(const struct record_options *options, struct record_request *request,
                          struct error *error)
{
    const char *pages = options->pages ? options->pages : "";
    size_t length = strcspn(pages, ",");
    const char *aux_pages = pages + length + (pages[length] == ',');
    if (!parse_pages(pages, length, &request->ring_size, error) ||
        !parse_pages(aux_pages, strlen(aux_pages), &request->aux_size, error) ||
        !parse_size("--buffer-size", options->buffer_size, &request->ring_size, error) ||
        !parse_size("--aux-size", options->aux_size, &request->aux_size, error))
        return false;
    return max_u64(request->ring_size, request->aux_size) <= LARGEST_BUFFER ||
           FAIL(error, ERROR_USAGE, "%s: the most is 1G",
                options->pages                        ? "-m"
                : request->ring_size > LARGEST_BUFFER ? "--buffer-size"
                                                      : "--aux-size");
}

static bool is_stream(const struct record_request *request)
{
    return strcmp(request->output, "-") == 0;
}

/* Messages and the program's output go to standard error, which must not lead into the stream. */
static bool check_stream(bool report_follows, struct error *error)
{
    struct stat out, messages;
    if (report_follows)
        return FAIL(error, ERROR_USAGE,
                    "-o -: the report needs a file; name one, or use `auxc2c record -o -`");
    if (fstat(STDOUT_FILENO, &out) != 0)
        return FAIL_ERRNO(error, "-o -: cannot write");
    return S_ISCHR(out.st_mode) || fstat(STDERR_FILENO, &messages) != 0 ||
           out.st_dev != messages.st_dev || out.st_ino != messages.st_ino ||
           FAIL(error, ERROR_USAGE,
                "-o -: standard error goes to the same place, and would damage the recording; "
                "leave out 2>&1");
}

static bool parse_file_options(const struct record_options *options, struct record_request *request,
                               struct error *error)
{
    uint64_t level = 0;
    if (options->compress && *options->compress &&
        (!text_to_u64(options->compress, &level) || level > HIGHEST_COMPRESSION))
        return FAIL(error, ERROR_USAGE, "--compress: '%s' is not a level from 0 to %d",
                    options->compress, HIGHEST_COMPRESSION);
    request->compression_level = (int)level;
    request->compresses = options->compress;
    request->is_plain = options->compress && *options->compress && !level;
    if (!parse_size("--max-size", options->max_size, &request->max_size, error))
        return false;
    if (request->max_size && request->max_size < SMALLEST_MAX_SIZE)
        return FAIL(error, ERROR_USAGE, "--max-size: %s bytes hold nothing; give 64K or more",
                    options->max_size);
    return parse_buffers(options, request, error);
}

static bool parse_hardware_options(const struct record_options *options,
                                   struct record_request *request, struct error *error)
{
    if (options->all_user && options->all_kernel)
        return FAIL(error, ERROR_USAGE,
                    "--all-user cannot go with --all-kernel; leave out both to sample both");
    if (options->period && options->frequency)
        return FAIL(error, ERROR_USAGE, "--count cannot go with -F; choose one of them");
    request->period = options->period;
    request->load_latency = options->load_latency;
    request->all_user = options->all_user;
    request->all_kernel = options->all_kernel;
    request->user_registers = options->user_registers;
    request->interrupt_registers = options->interrupt_registers;
    request->branch_stack = options->branch_stack;
    request->snapshots = options->snapshots;
    request->tick_fields = (options->addresses ? PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC : 0) |
                           (options->weights ? SAMPLE_FIELD_WEIGHT_STRUCT : 0) |
                           (options->physical_addresses ? PERF_SAMPLE_PHYS_ADDR : 0);
    return true;
}

bool names_unwinding(const char *call_graph)
{
    return call_graph &&
           (strcmp(call_graph, "fp") == 0 || strcmp(call_graph, "lbr") == 0 ||
            strcmp(call_graph, "dwarf") == 0 || text_starts_with(call_graph, "dwarf,"));
}

static bool parse_unwinding(const char *text, struct record_request *request, struct error *error)
{
    if (!text)
        return true;
    uint64_t bytes = USUAL_STACK_BYTES;
    const char *comma = strchr(text, ',');
    if (!names_unwinding(text) ||
        (comma && (!text_to_u64(comma + 1, &bytes) || !bytes || bytes > MOST_STACK_BYTES)))
        return FAIL(error, ERROR_USAGE,
                    "--call-graph takes fp, dwarf, lbr, or dwarf,BYTES with up to %d bytes",
                    MOST_STACK_BYTES);
    if (strcmp(text, "lbr") == 0)
        console_note("--call-graph lbr: unwinding the stack instead, as for dwarf");
    request->call_graph = true;
    request->stack_bytes = strcmp(text, "fp") == 0 ? 0 : (uint32_t)align_up(bytes, 8);
    return true;
}

static bool parse_tasks(const struct record_options *options, struct record_request *request,
                        struct error *error)
{
    if (options->tids.count && (options->pids.count || options->system_wide || options->cgroup))
        return FAIL(error, ERROR_USAGE, "-t cannot go with -p, -a or --cgroup; choose one of them");
    request->only_threads = options->tids.count;
    const struct text_list *lists = request->only_threads ? &options->tids : &options->pids;
    char letter = request->only_threads ? 't' : 'p';
    for (size_t i = 0; i < lists->count; i++)
        if (!id_list_parse(&request->pids, lists->items[i], PID_LIMIT) || !request->pids.count)
            return FAIL(error, ERROR_USAGE, "-%c: '%s' is not a list of %cids, such as 1234,1240",
                        letter, lists->items[i], letter);
    return true;
}

static bool parse_target(const struct record_options *options, struct record_request *request,
                         struct error *error)
{
    if (!parse_tasks(options, request, error))
        return false;
    if (options->cpus &&
        (!id_list_parse(&request->cpus, options->cpus, LIMIT_CPUS) || !request->cpus.count))
        return FAIL(error, ERROR_USAGE, "-C: '%s' is not a list of CPUs, such as 0-3,8",
                    options->cpus);
    if (request->pids.count && (request->system_wide || request->cgroup))
        return FAIL(error, ERROR_USAGE, "-p cannot go with -a or --cgroup; choose one of them");
    if (!request->program && !request->pids.count && !request->cgroup && !request->system_wide) {
        if (!request->cpus.count)
            return FAIL(error, ERROR_USAGE,
                        "nothing to record: give a program after --, or -p PID, --cgroup or -a");
        request->system_wide = true;
    }
    if (request->heap && !request_records_program(request))
        return FAIL(error, ERROR_USAGE,
                    "--heap works only on a program that auxc2c launches; leave it out, and heap "
                    "data is still named by its type");
    return true;
}

static const struct system *system_of(const struct record_options *options)
{
    return options->system ? options->system : &real_system;
}

static uint64_t frequency_of(const struct record_options *options)
{
    if (options->frequency != UINT64_MAX)
        return options->frequency;
    int64_t limit = system_setting(system_of(options), "perf_event_max_sample_rate", 0);
    return limit > 0 ? (uint64_t)limit : USUAL_HIGHEST_FREQUENCY;
}

static int list_events(const struct system *system)
{
    struct buffer text = {0};
    event_names_list(system, &text);
    fputs(buffer_text(&text), stdout);
    int status = text.failed ? console_fail("out of memory") : EXIT_DONE;
    buffer_free(&text);
    return status;
}

/* `why` reads "source: cause. way out.", where the kernel's bare errno may precede the cause. */
static void tell_of_fallback(const char *source, const char *why)
{
    size_t name_length = strcspn(why, ":");
    const char *cause = why + name_length + 2, *end = strstr(cause, ". ");
    if (end && text_starts_with(cause, "perf_event_open")) {
        cause = end + 2;
        end = strstr(cause, ". ");
    }
    console_note("using the %s source, not %.*s: %.*s (see `auxc2c doctor`)", source,
                 (int)name_length, why, (int)(end ? (size_t)(end - cause) : strcspn(cause, "\n")),
                 cause);
}

void tell_of_source(const struct record_options *options, const char *source, const char *why)
{
    if (*why && options->verbose)
        console_note("not using %.*s", (int)strcspn(why, "\n"), why);
    else if (*why)
        tell_of_fallback(source, why);
}

static void announce(const struct record_options *options, const struct record_request *request,
                     const struct record_summary *summary)
{
    tell_of_source(options, summary->source, summary->passed_over);
    if (!request->program && request->duration == 0)
        console_note("recording with the %s source; press Ctrl-C to stop", summary->source);
}

static void sum_up(const struct record_request *request, const struct record_summary *summary)
{
    bool is_small = summary->bytes < 1000000;
    char what[64];
    if (summary->is_trace)
        snprintf(what, sizeof what, "%.1f MB of trace", (double)summary->trace_bytes / 1e6);
    else
        snprintf(what, sizeof what, "%" PRIu64 " sample%s", summary->samples,
                 text_plural(summary->samples));
    console_note("recorded %s in %.2f s with the %s source to %s (%.1f %s)", what, summary->seconds,
                 summary->source, is_stream(request) ? "standard output" : request->output,
                 (double)summary->bytes / (is_small ? 1e3 : 1e6), is_small ? "kB" : "MB");
    if (summary->program_runs)
        console_note("the recording is complete; waiting for %s to exit", request->program[0]);
}

static struct record_result record(const struct record_options *options,
                                   const struct record_request *request, bool report_follows)
{
    struct warnings warnings = WARNINGS_EMPTY;
    struct error error;
    struct recorder *recorder = recorder_create(request, system_of(options), &warnings);
    if (!recorder)
        return (struct record_result){.status = console_fail("out of memory")};
    bool ok = recorder_prepare(recorder, &error);
    struct record_summary summary = recorder_summary(recorder);
    if (ok) {
        if (!options->quiet)
            announce(options, request, &summary);
        ok = recorder_run(recorder, &error);
        summary = recorder_summary(recorder);
    }
    if (!ok)
        console_fail("%s", error.message);
    if (ok && !report_follows && !options->quiet)
        console_warn_all(&warnings);
    if (ok && !options->quiet)
        sum_up(request, &summary);
    if (!ok && !is_stream(request) && (summary.samples || summary.trace_bytes))
        console_note("what was recorded until then is in %s", request->output);
    recorder_wait(recorder);
    int status = recorder_summary(recorder).status;
    recorder_destroy(recorder);
    warnings_free(&warnings);
    return (struct record_result){.path = ok ? request->output : NULL,
                                  .status = status ? status
                                            : ok   ? EXIT_DONE
                                                   : EXIT_TROUBLE,
                                  .was_interrupted = summary.end == END_BY_SIGNAL};
}

bool record_request_parse(const struct record_options *options, char **program,
                          struct record_request *request, struct error *error)
{
    *request = (struct record_request){
        .output = options->output ? options->output : USUAL_RECORDING,
        .source = text_compare(options->source, "auto") == 0 ? NULL : options->source,
        .events = {(const char **)options->events.items, options->events.count},
        .frequency = frequency_of(options),
        .call_graph = options->call_graph,
        .heap = options->heap,
        .no_waits = options->no_waits,
        .program = *program ? program : NULL,
        .divert_output = options->divert_output || text_compare(options->output, "-") == 0,
        .cgroup = options->cgroup,
        .system_wide = options->system_wide,
        .delay = options->delay_ms ? (double)options->delay_ms / 1000 : options->delay,
        .duration = options->duration,
        .build_id_cache = options->build_id_cache,
    };
    return parse_file_options(options, request, error) &&
           parse_hardware_options(options, request, error) &&
           parse_unwinding(options->unwinding, request, error) &&
           parse_target(options, request, error);
}

void record_request_free(struct record_request *request)
{
    VEC_FREE(&request->pids);
    VEC_FREE(&request->cpus);
}

struct record_result record_with_options(const struct record_options *options, char **program,
                                         bool report_follows)
{
    if (options->events.count && strcmp(options->events.items[0], "list") == 0)
        return (struct record_result){.status = list_events(system_of(options))};
    struct record_request request;
    struct error error;
    struct record_result result = {0};
    if (record_request_parse(options, program, &request, &error) &&
        (!is_stream(&request) || check_stream(report_follows, &error)))
        result = record(options, &request, report_follows);
    else
        result.status = console_fail("%s", error.message);
    record_request_free(&request);
    return result;
}
