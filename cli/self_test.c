#include "cli/self_test.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "auxc2c/auxc2c.h"
#include "base/files.h"
#include "collect/recorder.h"

/* A fixed address needs no symbols, and even a trace without data addresses can show it. */
#define SHARED_LINE UINT64_C(0x5c2c0000)
/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
#define BUMP(offset) __atomic_fetch_add((uint64_t *)(SHARED_LINE + (offset)), 1, __ATOMIC_RELAXED)

enum {
    OWN_LINE_STRIDE = 1024,
    BUMPS_BETWEEN_CLOCKS = 4096,
};

struct worker {
    bool is_second;
    int cpu;
    uint64_t until;
};

/* Each thread writes a word of its own in the shared line, and one in a line of its own. */
static void *work(void *context)
{
    const struct worker *worker = context;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)worker->cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
    while (monotonic_now() < worker->until) {
        for (int i = 0; !worker->is_second && i < BUMPS_BETWEEN_CLOCKS; i++) {
            BUMP(0);
            BUMP(OWN_LINE_STRIDE);
        }
        for (int i = 0; worker->is_second && i < BUMPS_BETWEEN_CLOCKS; i++) {
            BUMP(8);
            BUMP(OWN_LINE_STRIDE + OWN_LINE_STRIDE);
        }
    }
    return NULL;
}

/* Two CPUs that we may use, on different cores if there are such. False if there is only one. */
static bool choose_cpus(int *first, int *second)
{
    cpu_set_t allowed;
    *first = *second = -1;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return false;
    id_list siblings = {0};
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET((size_t)cpu, &allowed))
            continue;
        if (*first < 0) {
            *first = cpu;
            read_cpu_list(&siblings, "%s/devices/system/cpu/cpu%d/topology/thread_siblings_list",
                          real_system.sysfs, cpu);
            continue;
        }
        *second = cpu;
        if (!ids_contain(siblings.items, siblings.count, (uint32_t)cpu))
            break;
    }
    VEC_FREE(&siblings);
    return *second >= 0;
}

bool self_test_workload(double seconds, struct error *error)
{
    struct worker workers[2] = {{.is_second = false}, {.is_second = true}};
    if (!choose_cpus(&workers[0].cpu, &workers[1].cpu))
        return FAIL(error, ERROR_UNSUPPORTED, "the workload needs two CPUs");
    void *wanted = (void *)SHARED_LINE; /* NOLINT(performance-no-int-to-ptr) */
    if (mmap(wanted, (size_t)getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
             0) != wanted)
        return FAIL(error, ERROR_SYSTEM, "the workload cannot map memory at %p", wanted);
    workers[0].until = workers[1].until =
        seconds < 1e9 ? monotonic_now() + (uint64_t)(seconds * 1e9) : UINT64_MAX;
    pthread_t other;
    if (pthread_create(&other, NULL, work, &workers[1]) != 0)
        return FAIL(error, ERROR_SYSTEM, "the workload cannot start its second thread");
    work(&workers[0]);
    pthread_join(other, NULL);
    return true;
}

static bool record_workload(const struct collect_source *source, const struct system *system,
                            const char *output, struct error *error)
{
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        return FAIL_ERRNO(error, "/proc/self/exe: cannot find this program");
    char command[] = "doctor", option[] = "--workload", seconds[8];
    /* A trace of every branch grows by hundreds of megabytes a second. */
    snprintf(seconds, sizeof seconds, "%.1f", source->automatic ? 0.5 : 0.1);
    char *const program[] = {self, command, option, seconds, NULL};
    /* No folder can be made there, so nothing is kept. */
    struct record_request request = {.output = output,
                                     .source = source->name,
                                     .program = program,
                                     .build_id_cache = "/dev/null"};
    struct warnings warnings = WARNINGS_EMPTY;
    struct recorder *recorder = recorder_create(&request, system, &warnings);
    if (!recorder)
        return FAIL_MEMORY(error);
    bool ok = recorder_prepare(recorder, error) && recorder_run(recorder, error);
    recorder_wait(recorder);
    int status = recorder_summary(recorder).status;
    recorder_destroy(recorder);
    warnings_free(&warnings);
    return ok &&
           (!status || FAIL(error, ERROR_SYSTEM, "the workload ended with status %d", status));
}

static bool check_answer(const struct auxc2c_analysis *analysis, struct self_test *test,
                         struct error *error)
{
    struct auxc2c_summary summary = AUXC2C_INIT(auxc2c_summary, .source = NULL);
    struct auxc2c_line line = AUXC2C_INIT(auxc2c_line, .address = 0), shared = {0};
    auxc2c_get_summary(analysis, &summary);
    for (size_t finding = 0; finding < summary.finding_count; finding++) {
        for (size_t i = 0; auxc2c_get_line(analysis, finding, i, &line) == AUXC2C_OK; i++) {
            if (line.address == SHARED_LINE)
                shared = line;
            else if (line.address - SHARED_LINE <= UINT64_C(2) * OWN_LINE_STRIDE)
                return FAIL(error, ERROR_INPUT, "a line that one thread uses was called contended");
        }
    }
    if (!shared.address)
        return FAIL(error, ERROR_INPUT, "the shared line was not found in %" PRIu64 " samples. %s",
                    summary.samples,
                    summary.why_inconclusive ? summary.why_inconclusive
                                             : "Try again when two CPUs are idle.");
    if (shared.verdict != AUXC2C_FALSE_SHARING)
        return FAIL(error, ERROR_INPUT, "the shared line was called %s, not false-sharing",
                    auxc2c_verdict_name(shared.verdict));
    snprintf(test->detail, sizeof test->detail,
             "found the false sharing, with %.0f%% of the cost, in %" PRIu64 " samples (%s)",
             100 * shared.share, summary.samples, summary.is_measured ? "measured" : "inferred");
    return true;
}

static bool analyze(const char *path, struct self_test *test, struct error *error)
{
    struct auxc2c_error failure = AUXC2C_INIT(auxc2c_error, .message = "");
    struct auxc2c_recording *recording = NULL;
    struct auxc2c_analysis *analysis = NULL;
    bool ok = auxc2c_open(path, NULL, &recording, &failure) == AUXC2C_OK &&
                      auxc2c_analyze(recording, NULL, &analysis, &failure) == AUXC2C_OK
                  ? check_answer(analysis, test, error)
                  : FAIL(error, ERROR_INPUT, "%s", failure.message);
    auxc2c_analysis_free(analysis);
    auxc2c_close(recording);
    return ok;
}

void self_test_run(const struct collect_source *source, const struct system *system,
                   struct self_test *test)
{
    int first, second;
    if (!choose_cpus(&first, &second)) {
        *test = (struct self_test){SELF_TEST_SKIPPED,
                                   "contention takes two CPUs, and only one is allowed"};
        return;
    }
    struct error error;
    int fd = temporary_file_create(&error);
    struct descriptor_path path = descriptor_path_of(fd);
    bool ok = fd >= 0 && record_workload(source, system, path.text, &error) &&
              analyze(path.text, test, &error);
    test->result = ok ? SELF_TEST_PASSED : SELF_TEST_FAILED;
    if (!ok)
        snprintf(test->detail, sizeof test->detail, "%s", error.message);
    if (fd >= 0)
        close(fd);
}
