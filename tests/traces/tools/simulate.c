/*
 * simulate FOLDER [SETTING=NUMBER...] record|top|doctor [OPTION...]
 *
 * Runs one of auxc2c's commands on the machine that FOLDER describes in sys/, proc/ and program.
 * Record `cat`: its input ends when the simulated run does. After `record`, prints as JSON what
 * the kernel wrote. The settings are those of struct sim_settings.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/doctor.h"
#include "cli/options.h"
#include "cli/top_session.h"
#include "traces/plant.h"
#include "traces/sim_kernel.h"

static void read_setting(struct sim_settings *settings, const char *word)
{
    const struct {
        const char *key;
        uint64_t *value;
    } known[] = {{"cpu=", &settings->cpu},
                 {"kernel=", &settings->kernel},
                 {"paranoid=", &settings->paranoid},
                 {"capable=", &settings->capable},
                 {"seccomp=", &settings->seccomp},
                 {"locked_limit=", &settings->locked_limit},
                 {"flood=", &settings->flood},
                 {"snapshot=", &settings->snapshot},
                 {"tenants=", &settings->tenants},
                 {"no_clock=", &settings->no_clock},
                 {"only_perfmon=", &settings->only_perfmon},
                 {"contained=", &settings->contained},
                 {"cpus=", &settings->cpus},
                 {"open_limit=", &settings->open_limit},
                 {"crowd=", &settings->crowd},
                 {"fight_from=", &settings->fight_from},
                 {"tick_cost=", &settings->tick_cost},
                 {"pid=", &settings->pid},
                 {"exiting=", &settings->exiting},
                 {"kernel_ip0=", &settings->kernel_ips[0]},
                 {"kernel_ip1=", &settings->kernel_ips[1]},
                 {"argument0=", &settings->arguments[0]},
                 {"argument1=", &settings->arguments[1]}};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (text_starts_with(word, known[i].key) &&
            text_to_u64(word + strlen(known[i].key), known[i].value))
            return;
    plant_fail("simulate: bad setting %s", word);
}

static int invoke(const struct command *command, void *values, char **words)
{
    struct error error;
    bool wants_help = false;
    if (!options_parse(command, words, values, &wants_help, &error))
        plant_fail("simulate: %s", error.message);
    return command->run(values, words);
}

static int record(struct sim_kernel *kernel, bool is_top, char **words)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0 || dup2(ends[0], STDIN_FILENO) < 0)
        plant_fail("simulate: cannot make a pipe");
    kernel->program_input = ends[1];
    if (is_top)
        return invoke(&top_command, &(struct top_options){.record.system = &kernel->system}, words);
    int status =
        invoke(&record_command, &(struct record_options){.system = &kernel->system}, words);
    const struct sim_tally *tally = &kernel->tally;
    if (kernel->has_started)
        printf("{\"samples\": %" PRIu64 ", \"lost\": %" PRIu64 ", \"truncations\": %" PRIu64
               ", \"wraps\": %" PRIu64 ", \"trace_bytes\": %" PRIu64 ", \"interrupts\": %" PRIu64
               ", \"recorder_ns\": %" PRIu64 "}\n",
               tally->samples, tally->lost, tally->truncations, tally->wraps, tally->trace_bytes,
               tally->interrupts, tally->recorder_ns);
    return status;
}

int main(int count, char **words)
{
    static struct sim_kernel kernel = {
        .settings = {.cpus = SIM_CPUS, .open_limit = SIM_OPEN_LIMIT}};
    static char sysfs[PATH_MAX], procfs[PATH_MAX], program[PATH_MAX];
    int next = 2;
    while (next < count && strchr(words[next], '='))
        read_setting(&kernel.settings, words[next++]);
    if (next >= count)
        plant_fail("usage: simulate FOLDER [SETTING=NUMBER...] record|top|doctor [OPTION...]");
    snprintf(sysfs, sizeof sysfs, "%s/sys", words[1]);
    snprintf(procfs, sizeof procfs, "%s/proc", words[1]);
    snprintf(program, sizeof program, "%s/program", words[1]);
    kernel.system = (struct system){.sysfs = sysfs, .procfs = procfs};
    kernel.settings.program = program;
    sim_kernel_init(&kernel);
    int status = strcmp(words[next], "doctor") == 0
                     ? invoke(&doctor_command, &(struct doctor_options){.system = &kernel.system},
                              words + next + 1)
                     : record(&kernel, strcmp(words[next], "top") == 0, words + next + 1);
    sim_kernel_finish(&kernel);
    return status;
}
