#include "report/script/script.h"

#include "base/text.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/report_output.h"

struct script_values {
    struct input_options input;
    struct text_list fields;
    struct script_options script;
    bool call_trace, call_ret_trace, demangle;
    const char *insn_trace, *max_stack, *perfetto;
};

#define VALUE(member) offsetof(struct script_values, member)

static const struct option_spec output_options[] = {
    {"fields", 'F', OPTION_TEXT_LIST, VALUE(fields), "FIELDS",
     "The fields to show, or changes to the usual ones such as +addr,-period: comm, pid, tid, cpu, "
     "misc, time, period, event, flags, callindent, synth, addr, data_src, weight, ins_lat, ip, "
     "sym, symoff, dso, srcline, srccode, iregs, uregs, brstack, brstacksym, brstackoff, "
     "brstackinsn, brstackinsnlen, insnlen, insn, disasm, phys_addr, data_page_size, "
     "code_page_size, ipc"},
    {"insn-trace", 0, OPTION_OPTIONAL_TEXT, VALUE(insn_trace), "raw|disasm",
     "Every instruction of a trace, as bytes (the default) or in assembly language"},
    {"call-trace", 0, OPTION_FLAG, VALUE(call_trace), NULL,
     "A trace's calls, indented by their depth"},
    {"call-ret-trace", 0, OPTION_FLAG, VALUE(call_ret_trace), NULL, "Its calls and returns"},
    {"perfetto", 0, OPTION_OUTPUT, VALUE(perfetto), "FILE",
     "Write a trace's calls, by thread, as trace-event JSON for Perfetto and speedscope"},
    {"json", 0, OPTION_FLAG, VALUE(script.json), NULL, "One JSON object a line"},
    {"ns", 0, OPTION_FLAG, VALUE(script.nanoseconds), NULL, "Show times to the nanosecond"},
    {"reltime", 0, OPTION_FLAG, VALUE(script.relative_times), NULL,
     "Show times from the first line"},
    {"deltatime", 0, OPTION_FLAG, VALUE(script.delta_times), NULL,
     "Show times from the line before"},
    {"header", 0, OPTION_FLAG, VALUE(script.header), NULL, "Begin with the recording's header"},
    {"header-only", 0, OPTION_FLAG, VALUE(script.header_only), NULL, "Show nothing else"},
    {"show-info", 'I', OPTION_FLAG, VALUE(script.full_header), NULL,
     "Add the machine's topology to the header"},
    {0},
};

static const struct option_spec name_options[] = {
    {"hide-call-graph", 'G', OPTION_FLAG, VALUE(script.hide_call_graph), NULL,
     "Show a sample's own address instead of its call chain"},
    {"max-stack", 0, OPTION_TEXT, VALUE(max_stack), "N",
     "Cut call chains to N frames, not counting inlined ones"},
    {"max-blocks", 0, OPTION_NUMBER, VALUE(script.max_blocks), "N",
     "Cut brstackinsn to the last N blocks"},
    {"inline", 0, OPTION_FLAG, VALUE(script.inlined), NULL,
     "List inlined functions in chains of --call-graph dwarf (the default, except with --json)"},
    {"no-inline", 0, OPTION_FLAG, VALUE(script.no_inline), NULL, "Leave them out"},
    {"demangle", 0, OPTION_FLAG, VALUE(demangle), NULL,
     "Give C++ and Rust names as their sources do (the default)"},
    {"no-demangle", 0, OPTION_FLAG, VALUE(script.no_demangle), NULL,
     "Give them as the binary does"},
    {"full-source-path", 0, OPTION_FLAG, VALUE(script.full_source_paths), NULL,
     "Give the whole path in srcline"},
    {"show-kernel-path", 0, OPTION_FLAG, VALUE(script.kernel_paths), NULL,
     "Give every kernel module by its path"},
    {0},
};

static const struct option_spec record_options[] = {
    {"show-mmap-events", 0, OPTION_FLAG, VALUE(script.shows_mappings), NULL, "Mappings"},
    {"show-task-events", 0, OPTION_FLAG, VALUE(script.shows_tasks), NULL,
     "Forks, exits and new names"},
    {"show-switch-events", 0, OPTION_FLAG, VALUE(script.shows_switches), NULL, "Context switches"},
    {"show-lost-events", 0, OPTION_FLAG, VALUE(script.shows_losses), NULL,
     "Records that the kernel dropped"},
    {"show-namespace-events", 0, OPTION_FLAG, VALUE(script.shows_namespaces), NULL, "Namespaces"},
    {"show-cgroup-events", 0, OPTION_FLAG, VALUE(script.shows_cgroups), NULL, "Cgroups"},
    {0},
};

static const struct option_spec filter_options[] = {
    {"time", 0, OPTION_TEXT, VALUE(script.time), "START,STOP",
     "Only this stretch, in seconds as printed; either end may be left out. Or 10%-20%, or 10%/2"},
    {"pid", 0, OPTION_TEXT, VALUE(script.pids), "PID,...", "Only these processes"},
    {"tid", 0, OPTION_TEXT, VALUE(script.tids), "TID,...", "Only these threads"},
    {"cpu", 'C', OPTION_TEXT, VALUE(script.cpus), "CPUS", "Only these CPUs, as in 0,2-5"},
    {"comms", 'c', OPTION_TEXT, VALUE(script.comms), "NAME,...", "Only threads of these names"},
    {"symbols", 'S', OPTION_TEXT, VALUE(script.symbols), "NAME,...", "Only these functions"},
    {"dsos", 'd', OPTION_TEXT, VALUE(script.binaries), "NAME,...", "Only these binaries"},
    {0},
};

/* As perf expands the three flags; the user's own -F and --itrace have the last word. */
static bool expand_trace(struct script_values *values, const char *changes, const char *itrace,
                         struct error *error)
{
    struct text_list *fields = &values->fields;
    if (fields->count == MOST_REPEATS)
        return FAIL(error, ERROR_USAGE, "-F is given too often; join the lists with commas");
    memmove(fields->items + 1, fields->items, fields->count++ * sizeof *fields->items);
    fields->items[0] = changes;
    if (!values->input.itrace)
        values->input.itrace = itrace;
    values->script.nanoseconds = true;
    return true;
}

static bool expand_call_trace(struct script_values *values, struct error *error)
{
    values->script.pads_binaries = values->call_trace;
    if (values->call_ret_trace)
        return expand_trace(values, "-ip,-addr,-event,-period,+callindent,+flags", "crewp", error);
    return !values->call_trace ||
           expand_trace(values, "-ip,-addr,-event,-period,+callindent", "cewp", error);
}

static bool expand_insn_trace(struct script_values *values, struct error *error)
{
    const char *form = values->insn_trace;
    if (!form)
        return true;
    if (strcmp(form, "disasm") == 0)
        return expand_trace(values, "+disasm,-event,-period", "i0nse", error);
    if (*form && strcmp(form, "raw") != 0)
        return FAIL(error, ERROR_USAGE, "--insn-trace takes raw or disasm, not '%s'", form);
    return expand_trace(values, "+insn,-event,-period", "i0nse", error);
}

static bool parse_max_stack(struct script_values *values, struct error *error)
{
    values->script.has_max_stack = values->max_stack;
    return !values->max_stack || text_to_u64(values->max_stack, &values->script.max_stack) ||
           FAIL(error, ERROR_USAGE, "--max-stack takes a whole number, not '%s'",
                values->max_stack);
}

struct perfetto_job {
    struct recording *recording;
    const struct script_options *options;
};

static bool write_calls(FILE *out, const void *context, struct error *error)
{
    const struct perfetto_job *job = context;
    return script_write(job->recording, job->options, out, error);
}

static int write_perfetto(struct script_values *values)
{
    struct script_options *options = &values->script;
    if (options->fields.count || options->json || options->cpus || options->symbols ||
        options->binaries || options->header || options->header_only)
        return console_fail(
            "--perfetto writes whole threads in a layout of its own; narrow it with "
            "--time, --pid, --tid or --comms, and leave out the other options");
    options->as_trace_events = true;
    struct auxc2c_recording *handle = input_open(&values->input, ITRACE_FOR_SCRIPT, NULL);
    if (!handle)
        return EXIT_TROUBLE;
    struct perfetto_job job = {recording_of(handle), options};
    int status = output_to_file(values->perfetto, write_calls, &job);
    input_close(handle, NULL);
    return status;
}

static int run_script(void *opaque, char **operands)
{
    (void)operands;
    struct script_values *values = opaque;
    struct error error;
    if (!expand_call_trace(values, &error) || !expand_insn_trace(values, &error) ||
        !parse_max_stack(values, &error))
        return console_fail("%s", error.message);
    values->script.fields.items = values->fields.items;
    values->script.fields.count = values->fields.count;
    if (!script_check(&values->script, &error))
        return console_fail("%s", error.message);
    if (values->perfetto)
        return write_perfetto(values);
    /* A progress line would get mixed into the samples. */
    struct auxc2c_recording *handle = input_open(&values->input, ITRACE_FOR_SCRIPT, NULL);
    if (!handle)
        return EXIT_TROUBLE;
    bool ok = script_write(recording_of(handle), &values->script, stdout, &error);
    return input_close(handle, ok ? NULL : &error);
}

const struct command script_command = {
    .name = "script",
    .summary = "List the samples of a recording, one a line",
    .description = "Prints recorded samples, and those made from an Intel PT, Arm SPE or CoreSight "
                   "trace, in time order. Field names and layout are those of perf script, so "
                   "programs that read its output can read this.",
    .examples = "# Every branch of a trace\n"
                "auxc2c script --itrace=b -F tid,ip,addr\n"
                "# The memory accesses of one function, for another program to read\n"
                "auxc2c script --itrace=M -S bump --json",
    .groups = (const struct option_group[]){{"Input", input_file_options, VALUE(input)},
                                            {"Output", output_options, 0},
                                            {"Names and call chains", name_options, 0},
                                            {"Other records to list among the samples",
                                             record_options, 0},
                                            {"Filters", filter_options, 0},
                                            {"Traces", input_trace_options, VALUE(input)},
                                            {"Symbols", input_symbol_options, VALUE(input)},
                                            {"Bare Intel PT", input_raw_pt_options, VALUE(input)},
                                            {0}},
    .values_size = sizeof(struct script_values),
    .run = run_script,
};
