#include "pipeline/words/doubts.h"

#include <inttypes.h>

#include "base/text.h"
#include "c2c/model/account.h"

struct doubt_words {
    const char *what, *cause, *remedy;
};

static const struct doubt_words words[BLIND_CAUSES] = {
    [BLIND_SOURCE] = {"not-recorded", "This recording has no memory samples.",
                      "Make one with 'auxc2c record -- COMMAND', which works without a PMU, or "
                      "with 'perf c2c record'."},
    [BLIND_FILTERED] = {"not-recorded", "No sample passes the filters.",
                        "Widen them; 'auxc2c script' shows the samples' times, threads and CPUs."},
    [BLIND_TRACE] = {"unresolved", "The trace gave no loads or stores.",
                     "Include M in --itrace, and supply missing binaries with --symfs."},
    [BLIND_ONE_CPU] = {"not-concurrent",
                       "Everything ran on one CPU, and a line cannot bounce there.",
                       "Let the program use two or more CPUs."},
    [BLIND_ONE_THREAD] = {"not-concurrent", "Only one thread or one CPU was sampled, or nearly so.",
                          "Keep several threads busy on different CPUs, and record every process "
                          "that shares the memory."},
    [BLIND_STORES] = {"not-recorded", "No stores were sampled, and this CPU reports no snoops.",
                      "Record stores as well as loads."},
    [BLIND_NEAR_CORES] = {"not-recorded",
                          "Only misses of the last cache were sampled, so sharing among the cores "
                          "that have it in common left no sample.",
                          "Record without --ldlat or l3missonly."},
    [BLIND_USER] = {"not-recorded", "The threads were in user code, which was not sampled.",
                    "Leave out --all-kernel."},
    [BLIND_KERNEL] = {"kernel", "The threads were in the kernel, whose accesses were not sampled.",
                      "As root, and without --all-user, every source but a trace samples them."},
    [BLIND_KERNEL_CODE] =
        {"kernel", "The threads were in the kernel, and its code as it ran was not to be had.",
         "Record as root where /proc/kcore can be read, or give --vmlinux."},
    [BLIND_KERNEL_HELD_UP] = {"kernel",
                              "The kernel ran with interrupts off, where no tick can fall.",
                              "A hardware source sees such code; 'auxc2c doctor' shows what this "
                              "machine has."},
    [BLIND_LOST] =
        {"lost", "Samples or stretches of trace were lost, or could not be decoded.",
         "Sample less often, give the recorder a larger --buffer-size, or leave it more CPU time."},
    [BLIND_UNTICKED] =
        {"not-recorded",
         "The timer never fired in this time, as in threads that live less than a tick.",
         "Raise -F, or record whole CPUs with -a."},
    [BLIND_CODE] = {"unresolved",
                    "The code that ran was not to be had, so its accesses are unknown.",
                    "Supply the binaries that the warnings name with --symfs, or record again."},
    [BLIND_ADDRESS] =
        {"unresolved", "The address of the access did not follow from the tick's registers.",
         "A hardware source gives every address; 'auxc2c doctor' shows what this machine has."},
    [BLIND_TRACED_ADDRESS] = {"unresolved",
                              "The addresses of these traced accesses did not follow from the "
                              "code, or from the registers of any tick.",
                              "Record with 'auxc2c record', which adds ticks to a trace (-F gives "
                              "more), or with hardware that samples addresses."},
    [BLIND_SAMPLED_ADDRESS] = {"unresolved", "These samples have no data address.",
                               "Record with 'auxc2c record', or add -d to 'perf record'."},
    [BLIND_MAPPING] = {"unresolved",
                       "The addresses lie in no recorded mapping, so memory that processes share "
                       "is not known as such.",
                       "Record with 'auxc2c record', or add -d to 'perf record'."},
    [BLIND_DROPPED] = {"dropped", "More lines are shared than can be followed at once.",
                       "Narrow the report with --time or --pid."},
    [BLIND_UNDECIDED] =
        {"undecided",
         "Threads use these lines, but the samples do not tell a fight from short turns.",
         "Record for longer, or with a hardware source."},
    [BLIND_ALONE] =
        {"not-concurrent",
         "The threads ran in turns, never at once, because the machine was busy or they waited for "
         "each other.",
         "Record again while two or more CPUs are free, or look for a lock that is held long."},
    [BLIND_FEW] = {"not-recorded", "The run was too short for more than a few samples.",
                   "Run for longer, or sample more often with -F."},
};

static struct doubt_words words_of(enum blind_cause cause, const struct cpu_usage *usage)
{
    static const struct doubt_words cuts[] = {
        [CUT_NONE] = {"not-recorded", "The recording ends early.", "Record again."},
        [CUT_AT_SIZE_LIMIT] = {"not-recorded", "Recording stopped at --max-size.",
                               "Raise it, compress with -z, or sample less often."},
        [CUT_BY_WRITE_ERROR] = {"not-recorded",
                                "Recording stopped when the file could grow no more.",
                                "Make room, compress with -z, or sample less often."},
        [CUT_UNFINISHED] = {"not-recorded", "The recorder did not finish, so the end is missing.",
                            "Record again, and stop it with Ctrl-C or SIGTERM."},
        [CUT_BY_DAMAGE] = {"not-recorded",
                           "The file is cut short or damaged, so the end is missing.",
                           "Copy it again, or record again."},
    };
    if (cause == BLIND_CUT)
        return cuts[(size_t)usage->cut < COUNT_OF(cuts) ? usage->cut : CUT_NONE];
    if (cause == BLIND_KERNEL && usage->ticks_in_kernel)
        return (struct doubt_words){"kernel",
                                    "The timer never fired in this part of the kernel's time, as "
                                    "when threads are switched or end.",
                                    "Record whole CPUs with -a, or with a hardware source."};
    if (cause == BLIND_UNTICKED && usage->was_throttled)
        return (struct doubt_words){"lost", "The kernel throttled the timer.", "Lower -F."};
    return words[cause];
}

static bool involves_jit_code(const struct analysis *analysis)
{
    VEC_EACH (finding, &analysis->findings)
        VEC_EACH (field, &finding->fields)
            if (field->example->code->is_jit && field->example->data->language != LANGUAGE_JAVA)
                return true;
    return false;
}

static void add_warnings(const struct analysis *analysis, struct warnings *warnings)
{
    if (analysis->lost)
        warnings_add(warnings,
                     "%" PRIu64 " samples or stretches of trace were lost while recording, so "
                     "counts are too low. Sample less often, or give the recorder larger buffers.",
                     analysis->lost);
    if (analysis->decode_errors)
        warnings_add(warnings,
                     "%" PRIu64 " decode error%s; the data around them was skipped. 'auxc2c script "
                     "--itrace=e' lists those in a trace.",
                     analysis->decode_errors, text_plural(analysis->decode_errors));
    if (analysis->ticks && !analysis->last_time && analysis->findings.count)
        warnings_add(warnings, "The samples have no times, so data that threads use in turn cannot "
                               "be told from contention. Record with time stamps.");
    if (involves_jit_code(analysis))
        warnings_add(warnings, "Some findings are in JIT-compiled code. A garbage collector that "
                               "moves objects can spread one object over several lines.");
}

bool describe_doubts(const struct cpu_usage *usage, struct arena *arena, struct analysis *analysis,
                     struct warnings *warnings)
{
    for (enum blind_cause cause = 0; cause < BLIND_CAUSES; cause++) {
        struct blind_spot *spot = &analysis->account.blind_spots[cause];
        struct doubt_words said = words_of(cause, usage);
        spot->what = said.what;
        spot->cause = said.cause;
        spot->remedy = said.remedy;
    }
    add_warnings(analysis, warnings);
    if (account_is_conclusive(&analysis->account))
        return true;
    const struct blind_spot *spot = account_blindest(&analysis->account);
    analysis->why_inconclusive = spot->could_hold < 1 && spot->share > 0
                                     ? arena_printf(arena, "%.0f%% was not seen. %s %s",
                                                    100 * spot->share, spot->cause, spot->remedy)
                                     : arena_printf(arena, "%s %s", spot->cause, spot->remedy);
    return analysis->why_inconclusive;
}
