/* The targets that take a whole recording through what the commands do with it. */
#include <string.h>
#include <unistd.h>

#include "fuzz/fuzz.h"
#include "pipeline/handles.h"
#include "pipeline/inject.h"
#include "report/findings/text.h"
#include "report/html/html.h"
#include "report/inspect/dump.h"
#include "report/inspect/info.h"
#include "report/json/json.h"
#include "report/profile/text.h"
#include "report/script/script.h"

static void report_profiles(struct auxc2c_recording *handle, const struct auxc2c_analysis *analysis,
                            struct view view, FILE *out)
{
    struct error error;
    struct profile_scope scope = {recording_of(handle), &(struct auxc2c_analyze_options){0},
                                  namer_of(analysis)};
    struct profile profile = {0};
    struct memory_profile memory = {0};
    struct text_format format = {.width = 80};
    view.profile = &profile;
    view.memory = &memory;
    if (profile_make(&scope, &(struct profile_request){.keeps_spots = true}, &profile, &error) &&
        memory_profile_make(&scope, &memory, &error) && profile.functions.count) {
        report_profile(out, &scope, &view, NULL, &format, &error);
        report_profile(out, &scope, &view, profile.functions.items->name.name, &format, &error);
    }
    profile_free(&profile);
    memory_profile_free(&memory);
}

static void report(struct auxc2c_recording *handle, FILE *out)
{
    struct error error;
    struct auxc2c_analysis *analysis;
    if (auxc2c_analyze(handle, NULL, &analysis, NULL) != AUXC2C_OK)
        return;
    struct view view = {.analysis = analysis_of(analysis)};
    report_profiles(handle, analysis, view, out);
    report_json(out, &view, &error);
    report_text(out, &view, &(struct text_format){.width = 80}, &error);
    report_html(out, &view, &error);
    auxc2c_analysis_free(analysis);
}

static void describe(struct auxc2c_recording *handle, FILE *out)
{
    struct error error;
    info_write_text(recording_of(handle), out, &error);
    info_write_json(recording_of(handle), out, &error);
    dump_write(recording_of(handle), out, &error);
}

static void script_text(struct auxc2c_recording *handle, FILE *out)
{
    static const char *const fields[] = {"+addr,+flags,+data_src,+weight,+iregs,+uregs,+brstacksym,"
                                         "+insn,+insnlen,+srcline,+ipc,+synth,+phys_addr"};
    struct error error;
    script_write(recording_of(handle), &(struct script_options){.fields = {fields, 1}}, out,
                 &error);
}

static void script_records(struct auxc2c_recording *handle, FILE *out)
{
    static const char *const fields[] = {"+misc,+srccode,+brstackoff,+brstackinsn,+disasm"};
    struct script_options options = {.fields = {fields, 1},
                                     .header = true,
                                     .full_header = true,
                                     .delta_times = true,
                                     .shows_mappings = true,
                                     .shows_tasks = true,
                                     .shows_switches = true,
                                     .shows_losses = true,
                                     .shows_namespaces = true,
                                     .shows_cgroups = true};
    struct error error;
    script_write(recording_of(handle), &options, out, &error);
}

static void script_json(struct auxc2c_recording *handle, FILE *out)
{
    struct error error;
    script_write(recording_of(handle), &(struct script_options){.json = true}, out, &error);
}

static void script_calls(struct auxc2c_recording *handle, FILE *out)
{
    static const char *const fields[] = {"+callindent"};
    struct error error;
    script_json(handle, out);
    script_write(recording_of(handle), &(struct script_options){.fields = {fields, 1}}, out,
                 &error);
    script_write(recording_of(handle), &(struct script_options){.as_trace_events = true}, out,
                 &error);
}

static void inject(struct auxc2c_recording *handle, FILE *out)
{
    (void)out;
    struct error error;
    uint64_t samples;
    inject_write(recording_of(handle), sandbox_path("injected"), false, &samples, &error);
    unlink(sandbox_path("injected"));
}

static const struct action {
    void (*run)(struct auxc2c_recording *handle, FILE *out);
    const char *itrace;
} actions[] = {
    {report, "M"},
    {describe, ""},
    {script_text, "bxwpoIefmtaMg8l8"},
    {script_json, "i7iy9icreMA"},
    {inject, "i1usMbepwoxgl"},
    {script_text, "i100tqeGL"},
    {script_calls, "beZT"},
    {report, "MZ"},
    {script_records, "i100il4"},
};

static void act_on(const char *path, uint8_t choice)
{
    const struct action *action = &actions[choice % COUNT_OF(actions)];
    struct auxc2c_error failure = {.size = sizeof failure};
    struct auxc2c_recording *handle;
    if (auxc2c_open(path, &AUXC2C_INIT(auxc2c_open_options, .threads = 1), &handle, &failure)) {
        fuzz_require(failure.message[0], "a message with each refusal");
        return;
    }
    struct error error;
    struct itrace itrace;
    fuzz_require(itrace_parse(action->itrace, ITRACE_FOR_SCRIPT, &itrace, &error), "valid letters");
    itrace.ptwrite_addresses = choice & 0x80;
    if (handle_set_itrace(handle, &itrace, &error)) {
        FILE *out = sandbox_output();
        action->run(handle, out);
        fclose(out);
    }
    auxc2c_close(handle);
}

void fuzz_recording(const uint8_t *bytes, size_t size)
{
    if (size)
        act_on(sandbox_write("recording", bytes + 1, size - 1), bytes[0]);
}

void fuzz_snapshot(const uint8_t *bytes, size_t size)
{
    static const char *const names[] = {"snapshot.ini", "core.ini", "unit.ini",
                                        "trace.ini",    "code.bin", "trace.bin"};
    static const char separator[] = "\n=====\n";
    if (!size)
        return;
    const uint8_t *at = bytes + 1, *end = bytes + size;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const uint8_t *next = memmem(at, (size_t)(end - at), separator, strlen(separator));
        sandbox_write(names[i], at, (size_t)((next ? next : end) - at));
        at = next ? next + strlen(separator) : end;
    }
    act_on(sandbox_path(""), bytes[0]);
}
