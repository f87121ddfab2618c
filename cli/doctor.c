#include "cli/doctor.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/self_test.h"
#include "collect/diagnosis/diagnosis.h"
#include "collect/diagnosis/refusal.h"
#include "report/json/json_builder.h"

enum {
    MOST_SOURCES = 16,
    TEXT_WIDTH = 80,
    MARGIN = 7,
};

struct source_check {
    struct diagnosis diagnosis;
    struct self_test test;
};

struct checkup {
    struct platform platform;
    struct standing standing;
    bool has_pmu, has_whole_cpus;
    struct error whole_cpus_refusal;
    const char *automatic; /* the source that --source auto takes, or NULL */
    struct source_check items[MOST_SOURCES];
    size_t count;
};

static const char *const test_results[] = {NULL, "passed", "failed", "skipped"};

static void examine(const struct system *system, bool with_tests, struct checkup *checkup)
{
    checkup->platform = platform_read(system);
    checkup->standing = read_standing(system);
    checkup->has_pmu = pmu_list_cores(system).count != 0;
    checkup->has_whole_cpus = diagnose_whole_cpus(system, &checkup->whole_cpus_refusal);
    for (size_t i = 0; i < MOST_SOURCES && collect_sources[i]; i++) {
        const struct collect_source *source = collect_sources[i];
        struct source_check *check = &checkup->items[checkup->count++];
        diagnose(source, system, &check->diagnosis);
        if (check->diagnosis.is_usable && source->automatic && !checkup->automatic)
            checkup->automatic = source->name;
        if (check->diagnosis.is_usable && with_tests)
            self_test_run(source, system, &check->test);
    }
}

/* Wraps `lead` and `length` bytes of `text` to the right of a margin that holds `label`. */
static void print_paragraph(const char *label, const char *lead, const char *text, size_t length)
{
    struct buffer plain = {0}, words = {0};
    buffer_printf(&plain, "%s%.*s", lead, (int)length, text);
    text_append_printable(&words, buffer_text(&plain), false);
    int column = printf("%-*s", MARGIN - 1, label);
    for (const char *at = buffer_text(&words); *at; at += strspn(at, " ")) {
        /* A command stays on one line, so that it can be copied. */
        int quoted = *at == '`' ? 1 + (int)strcspn(at + 1, "`") : 0;
        int size = quoted + (int)strcspn(at + quoted, " ");
        if (column >= MARGIN && column + 1 + size > TEXT_WIDTH)
            column = printf("\n%*s", MARGIN - 1, "") - 1;
        column += printf(" %.*s", size, at);
        at += size;
    }
    putchar('\n');
    buffer_free(&plain);
    buffer_free(&words);
}

static void print_all(const char *label, const char *lead, const char *text)
{
    print_paragraph(label, lead, text, strlen(text));
}

static void print_source(const struct source_check *check)
{
    const struct diagnosis *diagnosis = &check->diagnosis;
    const char *refusal = diagnosis->refusal.message;
    if (!diagnosis->is_usable) {
        print_paragraph(diagnosis->source->name, "no: ", refusal, diagnosis->fix_at);
        print_all("", "Fix: ", refusal + diagnosis->fix_at);
        return;
    }
    print_all(diagnosis->source->name, "usable: ", diagnosis->source->gives);
    VEC_EACH (limit, &diagnosis->limits.list)
        print_all("", "Note: ", *limit);
    if (check->test.result != SELF_TEST_NOT_RUN) {
        char lead[32];
        snprintf(lead, sizeof lead, "Self-test %s: ", test_results[check->test.result]);
        print_all("", lead, check->test.detail);
    }
}

static void print_checkup(const struct checkup *checkup)
{
    const struct platform *platform = &checkup->platform;
    char line[512];
    snprintf(line, sizeof line, "%s, %s%s, Linux %s", platform->processor,
             platform->is_virtual ? "virtual machine" : "bare metal",
             checkup->has_pmu ? "" : " with no PMU", platform->release);
    print_all("CPU", "", line);
    snprintf(line, sizeof line, "kernel.perf_event_paranoid is %d; %s CAP_%s%s%s",
             checkup->standing.paranoid, checkup->standing.capable ? "root or" : "no",
             checkup->standing.capability, checkup->standing.capable ? " overrides it" : "",
             checkup->standing.filtered ? "; under a seccomp filter" : "");
    print_all("Rights", "", line);
    putchar('\n');
    VEC_EACH (check, checkup)
        print_source(check);
    putchar('\n');
    if (!checkup->automatic) {
        puts("Nothing can be recorded here until one of these fixes is made.");
        return;
    }
    printf("`auxc2c record` will use the %s source.\n", checkup->automatic);
    if (checkup->has_whole_cpus)
        puts("It can also record whole CPUs and cgroups (-a, --cgroup).");
    else
        print_all("-a", "and --cgroup will not work: ", checkup->whole_cpus_refusal.message);
}

static void put_source(struct json_builder *builder, json_object *list,
                       const struct source_check *check)
{
    const struct diagnosis *diagnosis = &check->diagnosis;
    json_object *object = put_object(builder, list, NULL);
    char cause[sizeof diagnosis->refusal.message];
    snprintf(cause, sizeof cause, "%.*s", diagnosis->fix_at ? (int)diagnosis->fix_at - 1 : 0,
             diagnosis->refusal.message);
    put_text(builder, object, "name", diagnosis->source->name);
    put_bool(builder, object, "usable", diagnosis->is_usable);
    put_text(builder, object, "reason", diagnosis->is_usable ? NULL : cause);
    put_text(builder, object, "fix",
             diagnosis->is_usable ? NULL : diagnosis->refusal.message + diagnosis->fix_at);
    json_object *notes = put_array(builder, object, "notes");
    VEC_EACH (limit, &diagnosis->limits.list)
        put_text(builder, notes, NULL, *limit);
    put_text(builder, object, "self_test", test_results[check->test.result]);
    put_text(builder, object, "self_test_detail", check->test.result ? check->test.detail : NULL);
}

static bool print_json(const struct checkup *checkup)
{
    json_object *root = json_object_new_object();
    if (!root)
        return false;
    struct json_builder builder = {0};
    put_count(&builder, root, "schema", 1);
    put_text(&builder, root, "processor", checkup->platform.processor);
    put_text(&builder, root, "kernel", checkup->platform.release);
    put_bool(&builder, root, "virtual", checkup->platform.is_virtual);
    put_bool(&builder, root, "pmu", checkup->has_pmu);
    json_object *paranoid = json_object_new_int(checkup->standing.paranoid);
    builder.failed |= !paranoid || json_object_object_add(root, "paranoid", paranoid) != 0;
    put_bool(&builder, root, "privileged", checkup->standing.capable);
    put_bool(&builder, root, "seccomp", checkup->standing.filtered);
    put_bool(&builder, root, "whole_cpus", checkup->has_whole_cpus);
    put_text(&builder, root, "auto", checkup->automatic);
    json_object *sources = put_array(&builder, root, "sources");
    VEC_EACH (check, checkup)
        put_source(&builder, sources, check);
    const char *text = json_object_to_json_string_ext(
        root, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE);
    bool ok = text && !builder.failed;
    if (ok)
        puts(text);
    json_object_put(root);
    buffer_free(&builder.scratch);
    return ok;
}

static int run(void *values, char **operands)
{
    (void)operands;
    const struct doctor_options *options = values;
    struct error error;
    if (options->workload > 0)
        return self_test_workload(options->workload, &error) ? EXIT_DONE
                                                             : console_fail("%s", error.message);
    struct checkup checkup = {0};
    examine(options->system ? options->system : &real_system, options->self_test, &checkup);
    int status = options->self_test && !checkup.automatic ? EXIT_TROUBLE : EXIT_DONE;
    if (!options->json)
        print_checkup(&checkup);
    else if (!print_json(&checkup))
        status = console_fail("out of memory");
    VEC_EACH (check, &checkup) {
        if (check->test.result == SELF_TEST_FAILED)
            status = EXIT_FOUND;
        diagnosis_free(&check->diagnosis);
    }
    return status;
}

static const struct option_spec options[] = {
    {"json", 0, OPTION_FLAG, offsetof(struct doctor_options, json), NULL, "As JSON"},
    {"self-test", 0, OPTION_FLAG, offsetof(struct doctor_options, self_test), NULL,
     "Record a built-in workload with each usable source, and check the answer"},
    {"workload", 0, OPTION_SECONDS, offsetof(struct doctor_options, workload), "SECONDS",
     "Only run that workload, for this long"},
    {0},
};

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Show what this machine can record, and how to allow the rest",
    .description =
        "Opens each source's events as `record` would. For a source that does not work it gives "
        "the cause, and the smallest change that would help. It changes nothing.\n\n"
        "With --self-test the exit status is 1 if a source gave the wrong answer, and 2 if none "
        "could be tried.",
    .examples = "# Why does --source pebs not work here?\nauxc2c doctor\n"
                "# Check every source on this hardware\nauxc2c doctor --self-test",
    .groups = (const struct option_group[]){{"Options", options, 0}, {0}},
    .values_size = sizeof(struct doctor_options),
    .run = run,
};
