#include "report/script/script.h"

#include "cli/commands.h"
#include "cli/input.h"
#include "cli/report_output.h"

struct script_values {
    struct input_options input;
    struct text_list fields;
    struct script_options script;
    bool call_trace, call_ret_trace;
    const char *perfetto;
};

#define VALUE(member) offsetof(struct script_values, member)

static const struct option_spec output_options[] = {
    {"fields", 'F', OPTION_TEXT_LIST, VALUE(fields), "FIELDS",
     "The fields to show, or changes to the usual ones such as +addr,-period: comm, pid, tid, cpu, "
     "time, period, event, flags, synth, addr, data_src, weight, ins_lat, ip, sym, symoff, dso, "
     "srcline, iregs, uregs, brstack, brstacksym, insnlen, insn, phys_addr, data_page_size, "
     "code_page_size, ipc, callindent"},
    {"call-trace", 0, OPTION_FLAG, VALUE(call_trace), NULL,
     "A trace's calls, indented by their depth"},
    {"call-ret-trace", 0, OPTION_FLAG, VALUE(call_ret_trace), NULL, "Its calls and returns"},
    {"perfetto", 0, OPTION_OUTPUT, VALUE(perfetto), "FILE",
     "Write a trace's calls, by thread, as trace-event JSON for Perfetto and speedscope"},
    {"json", 0, OPTION_FLAG, VALUE(script.json), NULL, "One JSON object a line"},
    {"ns", 0, OPTION_FLAG, VALUE(script.nanoseconds), NULL, "Show times to the nanosecond"},
    {"hide-call-graph", 'G', OPTION_FLAG, VALUE(script.hide_call_graph), NULL,
     "Show a sample's own address instead of its call chain"},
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

/* As perf expands the two flags; the user's own -F and --itrace have the last word. */
static bool expand_call_trace(struct script_values *values, struct error *error)
{
    struct text_list *fields = &values->fields;
    if (!values->call_trace && !values->call_ret_trace)
        return true;
    if (fields->count == MOST_REPEATS)
        return FAIL(error, ERROR_USAGE, "-F is given too often; join the lists with commas");
    memmove(fields->items + 1, fields->items, fields->count++ * sizeof *fields->items);
    fields->items[0] = values->call_ret_trace ? "-ip,-addr,-event,-period,+callindent,+flags"
                                              : "-ip,-addr,-event,-period,+callindent";
    if (!values->input.itrace)
        values->input.itrace = values->call_ret_trace ? "crewp" : "cewp";
    values->script.nanoseconds = true;
    values->script.pads_binaries = values->call_trace;
    return true;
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
        options->binaries)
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
    if (!expand_call_trace(values, &error))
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
                                            {"Filters", filter_options, 0},
                                            {"Traces", input_trace_options, VALUE(input)},
                                            {"Symbols", input_symbol_options, VALUE(input)},
                                            {"Bare Intel PT", input_raw_pt_options, VALUE(input)},
                                            {0}},
    .values_size = sizeof(struct script_values),
    .run = run_script,
};
