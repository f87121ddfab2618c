#include "cli/perf_flags.h"

#include <string.h>

#include "base/util.h"

#define RECORDERS "record run measure top"
#define READERS "report script inject"

static const struct {
    const char *commands, *flags, *advice;
} differences[] = {
    {RECORDERS, "-u --uid",
     "perf record's choice by user is absent; use -p or --cgroup. Before a --, -u is --all-user"},
    {RECORDERS, "-k --clockid",
     "the clock is CLOCK_MONOTONIC, or with a trace the kernel's own. Before a --, -k is "
     "--all-kernel"},
    {RECORDERS, "--delay",
     "this takes seconds, or a time with its unit such as 100ms; perf's milliseconds are -D"},
    {RECORDERS, "-D --control",
     "-D takes one number of milliseconds, and sampling cannot be switched from outside; use "
     "--delay and --duration, or attach with -p"},
    {RECORDERS, "--compression-level", "write -z LEVEL or --compress=LEVEL"},
    {RECORDERS, "-i --no-inherit --per-thread",
     "new threads and children are followed; use -t for single threads, or filter with report "
     "--tid"},
    {RECORDERS, "-j --branch-filter", "use -b, which records every kind of branch"},
    {RECORDERS, "--user-regs --intr-regs", "this takes no list, and records all general registers"},
    {RECORDERS,
     "--snapshot --overwrite --tail-synthesize --aux-sample --switch-output --switch-output-event "
     "--switch-max-files --timestamp-filename",
     "use --max-size or --duration to bound a recording, or -S without a value to keep the end of "
     "a trace"},
    {RECORDERS, "-B --no-buildid -N --no-buildid-cache --buildid-all --buildid-mmap --debuginfod",
     "build-ids are always recorded and sampled binaries kept; --buildid-dir says where"},
    {RECORDERS,
     "--group --all-cgroups --namespaces --sample-identifier --timestamp-boundary --no-bpf-event "
     "--synth --proc-map-timeout --num-thread-synthesize --strict-freq --kernel-callchains "
     "--user-callchains",
     "the recorder decides this from the source and the target, so leave it out; for a group, "
     "write -e '{a,b}'"},
    {RECORDERS, "-r --realtime --aio --affinity --threads --mmap-flush --no-buffering",
     "if samples are lost, raise -m or lower -F"},
    {RECORDERS, "--dry-run", "`auxc2c doctor` says what can be recorded here"},
    {RECORDERS,
     "-R --raw-samples -s --stat -n --no-samples --running-time --transaction --data-page-size "
     "--code-page-size --switch-events --off-cpu --kcore --filter --exclude-perf --clang-path "
     "--clang-opt --setup-filter",
     "record with perf for this; auxc2c reads its file"},
    {"record", "--vmlinux", "give it to report or script"},

    {"report", "-d --dsos",
     "-d is perf c2c's --display tot|lcl|rmt|peer; to choose binaries, use `auxc2c script --dsos`"},
    {"report",
     "-T --threads -c --comms -S --symbols --symbol-filter -p --parent -x --exclude-other -U "
     "--hide-unresolved --socket-filter",
     "-c is perf c2c's --coalesce; filter with --pid, --tid, -C or --cgroup, or by name with "
     "`auxc2c script -c` and -S"},
    {"report",
     "-s --sort -F --fields --children --no-children --hierarchy -H --mem-mode -n "
     "--show-nr-samples --show-total-period --show-cpu-utilization --percentage --percent-limit "
     "--group --group-sort-idx --skip-empty --time-quantum",
     "--profile gives functions by own and total cost, and memory samples by level and data; --top "
     "cuts it"},
    {"report",
     "--source --asm-raw -M --disassembler-style --objdump --percent-type --prefix --prefix-strip "
     "--addr2line",
     "use --annotate FUNCTION, and --source-root for sources that have moved"},
    {"report", "-G --inverted --max-stack --inline --ignore-callees --show-ref-call-graph",
     "-g says how chains are shown, as in -g caller; `auxc2c script` has --max-stack and --inline"},
    {"report", "-t --field-separator -w --column-widths --pretty --stdio-color -q --quiet",
     "use --json for output that a program reads"},
    {"report",
     "--header --header-only -I --show-info --tasks --mmaps --samples --ns --full-source-path "
     "--demangle --no-demangle",
     "use `auxc2c info`, or `auxc2c script` with --header, --show-task-events, --show-mmap-events, "
     "--ns, --full-source-path or --no-demangle"},
    {"report", "-b --branch-stack --branch-history --total-cycles",
     "use `auxc2c script -F brstacksym` or -F brstackinsn"},
    {"report script",
     "-D --dump-raw-trace --dump-unsorted-raw-trace --disable-order --raw-trace "
     "--show-round-events --show-bpf-events --show-text-poke-events",
     "`auxc2c dump` lists every record"},
    {"report script",
     "--switch-on --switch-off --show-on-off-events --stop-bt --addr-range --graph-function",
     "choose a stretch with --time, or functions with `auxc2c script -S`"},
    {READERS, "-m --modules --ignore-vmlinux --demangle-kernel",
     "kernel symbols are found by build-id, or given with --vmlinux or --kallsyms, and are "
     "demangled like any other"},
    {READERS,
     "--guestmount --guest-code --guestkallsyms --guestmodules --guestvmlinux --guest-data "
     "--vm-time-correlation",
     "a guest's samples get no names; record inside the guest"},

    {"script", "-d --debug-mode",
     "-d is --dsos NAME,...; samples are always listed in time order, and `auxc2c info` counts the "
     "lost ones"},
    {"script", "-s --script -g --gen-script -l --list --dlfilter --dlarg --list-dlfilters",
     "no scripts or filters are loaded; pipe --json into a program of yours, or read the samples "
     "through libauxc2c"},
    {"script", "--xed --addr2line",
     "no other program is run; use --insn-trace=disasm or -F +disasm, and -F +srcline"},
    {"script", "--per-event-dump",
     "choose a type of event with -F, as in -F sw:, or split --json by its key event"},
    {"script", "-L --Latency -a --all-cpus --stitch-lbr",
     "this changes nothing that is listed here, so leave it out"},

    {"inject", "-j --jit",
     "-j is --jobs N; report and script read jitdump files and perf maps themselves, without "
     "inject"},
    {"inject",
     "-b --build-ids --buildid-all --known-build-ids -B --mmap2-buildids --mmap2-buildid-all",
     "the recorded build-ids are kept; use `auxc2c archive` to take the binaries along"},
    {"inject", "-s --sched-stat", "`auxc2c report` gives the time that threads waited"},
};

static bool lists(const char *words, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = words; (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

const char *perf_flag_advice(const char *command, const char *flag)
{
    for (size_t i = 0; i < COUNT_OF(differences); i++)
        if (lists(differences[i].commands, command) && lists(differences[i].flags, flag))
            return differences[i].advice;
    return NULL;
}
