#include "cli/report_options.h"

#include "base/text.h"

#define VALUE(member) offsetof(struct report_options, member)

const struct option_spec report_output_options[] = {
    {"brief", 0, OPTION_FLAG, VALUE(brief), NULL,
     "Print the findings alone, a screen for each (the default, unless on a terminal)"},
    {"stdio", 0, OPTION_FLAG, VALUE(stdio), NULL,
     "Print the findings, then the statistics and tables of perf c2c"},
    {"json", 0, OPTION_FLAG, VALUE(json), NULL, "Print the report as JSON"},
    {"html", 0, OPTION_OUTPUT, VALUE(html), "FILE",
     "Write the report as one self-contained web page; - is stdout, and a file already there "
     "becomes FILE.old"},
    {"pprof", 0, OPTION_OUTPUT, VALUE(pprof), "FILE",
     "Write the findings and waits as a pprof profile; - is stdout, and a file already there "
     "becomes FILE.old"},
    {"source-root", 0, OPTION_FOLDER, VALUE(source_root), "DIR",
     "Where the sources are, for the patch and the source in the viewer and the web page "
     "(default: the current folder)"},
    {"top", 0, OPTION_NUMBER, VALUE(top), "N",
     "Show the N costliest findings (default: 10 in text, 100 in HTML, all in JSON)"},
    {"show-all", 0, OPTION_FLAG, VALUE(show_all), NULL,
     "Show everything, even findings below a thousandth of the cost"},
    {0},
};

const struct option_spec report_view_options[] = {
    {"tui", 0, OPTION_FLAG, VALUE(tui), NULL, "Open the viewer (the default on a terminal)"},
    {"stats", 0, OPTION_FLAG, VALUE(stats), NULL, "Print only the statistics"},
    {"profile", 0, OPTION_FLAG, VALUE(profile), NULL,
     "Print the functions by cost, with callers and callees, and memory samples by cache level "
     "and by data. With --json or --tui, there"},
    {"event", 0, OPTION_TEXT, VALUE(event), "NAME",
     "Profile this event (default: the cost that findings have, or a trace's instructions)"},
    {"annotate", 0, OPTION_TEXT, VALUE(annotate), "FUNCTION",
     "Print a function's source lines and instructions with their costs"},
    {0},
};

const struct option_spec report_analysis_options[] = {
    {"line-size", 0, OPTION_NUMBER, VALUE(line_size), "N",
     "Bytes in a cache line (default: as on the recorded machine)"},
    {"double-cl", 0, OPTION_FLAG, VALUE(double_line), NULL,
     "Take each pair of lines as one, as an adjacent-line prefetcher does"},
    {"time", 0, OPTION_TEXT, VALUE(time), "START,STOP",
     "Only samples in this stretch: seconds on the recording's clock, seconds after its start "
     "(+1,+2.5) or percent (50%,100%). Either end may be left out"},
    {"pid", 0, OPTION_TEXT, VALUE(pids), "LIST", "Only samples of these processes"},
    {"tid", 0, OPTION_TEXT, VALUE(tids), "LIST", "Only samples of these threads"},
    {"cpu", 'C', OPTION_TEXT, VALUE(cpus), "LIST", "Only samples on these CPUs, such as 0-3,8"},
    {"cgroup", 0, OPTION_TEXT, VALUE(cgroup), "PATH",
     "Only samples of this cgroup and those below it"},
    {0},
};

const struct option_spec report_table_options[] = {
    {"display", 'd', OPTION_TEXT, VALUE(display), "tot|lcl|rmt|peer",
     "Rank the lines by all, local or remote HITMs, or by peer snoops (default: whichever the "
     "recording has). Except with tot, the tables list only lines that have one"},
    {"coalesce", 'c', OPTION_TEXT, VALUE(coalesce), "KEYS",
     "What keeps accesses to one offset apart: any of pid,tid,iaddr,dso (default: iaddr)"},
    {"node-info", 'N', OPTION_COUNT, VALUE(node_info), NULL,
     "Give each node's CPU count and its share of HITMs and stores; twice, its CPUs"},
    {"full-symbols", 0, OPTION_FLAG, VALUE(full_symbols), NULL, "Never shorten names"},
    {"no-source", 0, OPTION_FLAG, VALUE(no_source), NULL, "Leave out the Source:Line column"},
    {"call-graph", 'g', OPTION_OPTIONAL_TEXT, VALUE(call_graph), "FORMAT",
     "How to show call chains, in perf's words: none, graph, fractal, flat or folded, the least "
     "percentage, how many, caller or callee first, srcline or address, count (default: the start "
     "of the two commonest; -g alone lists all)"},
    {"stitch-lbr", 0, OPTION_FLAG, VALUE(stitch_lbr), NULL,
     "Accepted as in perf; call chains are shown as deep as they were recorded"},
    {0},
};

const char *report_file_on_stdout(const struct report_options *options)
{
    return text_compare(options->html, "-") == 0    ? "--html"
           : text_compare(options->pprof, "-") == 0 ? "--pprof"
                                                    : NULL;
}
