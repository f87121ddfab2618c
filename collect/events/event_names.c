#include "collect/events/event_names.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#if HAVE_LIBPFM
/* Its perf header would define the kernel's types again, so only its argument is declared here. */
#include <perfmon/pfmlib.h>

struct encode_argument {
    struct event_attr *attr;
    char **full_name;
    size_t size;
    int index, cpu, flags, padding;
};

static int encode(const char *name, int usual_levels, struct event_attr *attr)
{
    struct encode_argument argument = {.attr = attr, .size = sizeof argument};
    return pfm_get_os_event_encoding(name, usual_levels, PFM_OS_PERF_EVENT_EXT, &argument);
}

static bool ask_libpfm(const char *name, struct named_event *found, struct error *error)
{
    const uint64_t both = ATTR_EXCLUDE_USER | ATTR_EXCLUDE_KERNEL;
    struct event_attr for_kernel = {0};
    int status = pfm_initialize();
    if (status == PFM_SUCCESS) {
        status = encode(name, PFM_PLM3, &found->attr);
        encode(name, PFM_PLM0, &for_kernel);
        pfm_terminate();
    }
    if (status != PFM_SUCCESS)
        return FAIL(error, ERROR_USAGE,
                    "-e %s: sysfs has no such event, and libpfm4 says: %s; `-e list` shows what "
                    "there is",
                    name, pfm_strerror(status));
    /* The name has chosen its levels if the usual ones make no difference. */
    found->has_levels = !((found->attr.flags ^ for_kernel.flags) & both);
    return (found->attr.flags & both) != both ||
           FAIL(error, ERROR_USAGE, "-e %s: it sees neither user nor kernel code; add :u or :k",
                name);
}
#else
static bool ask_libpfm(const char *name, struct named_event *found, struct error *error)
{
    (void)found;
    return FAIL(error, ERROR_UNSUPPORTED,
                "-e %s: sysfs has no such event, and this build lacks libpfm4; write it as "
                "cpu/event=CODE,umask=MASK/",
                name);
}
#endif

bool raw_event_code(const char *name, uint64_t *config)
{
    if (*name != 'r')
        return false;
    const char *digits = name + (text_starts_with(name, "r0x") ? 3 : 1);
    size_t count = strspn(digits, "0123456789abcdefABCDEF");
    if (!count || count > 16 || digits[count])
        return false;
    *config = strtoull(digits, NULL, 16);
    return true;
}

bool event_name_encode(const char *name, struct named_event *found, struct error *error)
{
    *found = (struct named_event){0};
    if (!raw_event_code(name, &found->attr.config))
        return ask_libpfm(name, found, error);
    found->attr.type = PERF_TYPE_RAW;
    return true;
}

static void list_pmus(struct pmu_list pmus, struct buffer *out)
{
    static const char *const folders[][2] = {
        {"events", "events"}, {"format", "terms"}, {"sinks", "sinks"}};
    VEC_EACH (pmu, &pmus) {
        buffer_printf(out, "%s/.../\n", pmu->name);
        for (size_t i = 0; i < COUNT_OF(folders); i++) {
            if (!pmu_has(pmu, folders[i][0]))
                continue;
            buffer_printf(out, "  %s: ", folders[i][1]);
            pmu_name_entries(pmu, folders[i][0], out);
            buffer_puts(out, "\n");
        }
    }
}

void event_names_list(const struct system *system, struct buffer *out)
{
    static const char *const prefixes[] = {"ibs_op", "arm_spe", "intel_pt", "cs_etm"};
    size_t before = out->size;
    list_pmus(pmu_list_cores(system), out);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        list_pmus(pmu_list(system, prefixes[i]), out);
    bool has_hardware = out->size > before;
    buffer_puts(out, "cpu-clock\n  the timer source\n");
    if (!has_hardware)
        buffer_puts(out, "This machine has no hardware events; `auxc2c doctor` says why.\n");
#if HAVE_LIBPFM
    else
        buffer_puts(out, "libpfm4's names work too, such as MEM_INST_RETIRED:ALL_STORES.\n");
#endif
}
