#include "collect/diagnosis/platform.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "collect/events/pmu.h"

static unsigned number_field(const char *text, const char *key)
{
    const char *value = find_field(text, key);
    return value ? (unsigned)strtoul(value, NULL, 10) : 0;
}

/* An Arm CPU has no flag for this, so the firmware's names must tell. */
static bool firmware_is_virtual(const struct system *system)
{
    static const char *const files[] = {"class/dmi/id/sys_vendor", "class/dmi/id/product_name",
                                        "firmware/devicetree/base/compatible", "hypervisor/type"};
    static const char *const signs[] = {"QEMU", "KVM",        "Virtual",   "VMware",     "xen",
                                        "Xen",  "dummy-virt", "Parallels", "Amazon EC2", "Google"};
    struct buffer text = {0};
    bool is_virtual = false, is_metal = false;
    for (size_t file = 0; file < COUNT_OF(files); file++) {
        read_text(&text, "%s/%s", system->sysfs, files[file]);
        is_metal |= strstr(buffer_text(&text), "metal") != NULL;
        for (size_t sign = 0; sign < COUNT_OF(signs); sign++)
            is_virtual |= strstr(buffer_text(&text), signs[sign]) != NULL;
    }
    buffer_free(&text);
    return is_virtual && !is_metal;
}

struct platform platform_read(const struct system *system)
{
    struct platform platform = {0};
    struct buffer text = {0};
    read_text(&text, "%s/cpuinfo", system->procfs);
    const char *info = buffer_text(&text);
    const char *vendor = find_field(info, "vendor_id"), *name = find_field(info, "model name");
    if (system->arch == ARCH_AARCH64)
        platform.vendor = VENDOR_ARM;
    else if (vendor && text_starts_with(vendor, "GenuineIntel"))
        platform.vendor = VENDOR_INTEL;
    else if (vendor &&
             (text_starts_with(vendor, "AuthenticAMD") || text_starts_with(vendor, "HygonGenuine")))
        platform.vendor = VENDOR_AMD;
    platform.family = number_field(info, "cpu family");
    platform.model = number_field(info, "model");
    platform.is_virtual =
        vendor ? strstr(info, " hypervisor") != NULL : firmware_is_virtual(system);
    if (!name)
        name = platform.vendor == VENDOR_ARM ? "AArch64" : "unknown processor";
    snprintf(platform.processor, sizeof platform.processor, "%.*s", (int)strcspn(name, "\n"), name);
    read_text(&text, "%s/sys/kernel/osrelease", system->procfs);
    snprintf(platform.release, sizeof platform.release, "%s", buffer_text(&text));
    char *end;
    unsigned major = (unsigned)strtoul(platform.release, &end, 10);
    if (*end == '.')
        platform.kernel = KERNEL_RELEASE(major, (unsigned)strtoul(end + 1, NULL, 10));
    buffer_free(&text);
    return platform;
}

uint64_t platform_midr(const struct system *system, uint32_t cpu)
{
    struct buffer text = {0};
    read_text(&text, "%s/devices/system/cpu/cpu%u/regs/identification/midr_el1", system->sysfs,
              cpu);
    uint64_t midr = strtoull(buffer_text(&text), NULL, 16);
    buffer_free(&text);
    return midr;
}

bool platform_lacks(const struct system *system, const struct feature *feature, struct error *error)
{
    static const char *const vendors[] = {"", "Intel", "AMD", "Arm"};
    static const char *const own_sources[] = {"timer", "pebs", "ibs", "spe"};
    struct platform platform = platform_read(system);
    bool has_counters = pmu_list_cores(system).count != 0;
    if (platform.vendor != feature->vendor)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "%s needs an %s CPU, and this is %s%s. Use --source %s.", feature->name,
                    vendors[feature->vendor], platform.processor,
                    platform.is_virtual && !has_counters ? " in a virtual machine with no PMU" : "",
                    own_sources[has_counters && !platform.is_virtual ? platform.vendor : 0]);
    struct pmu software;
    if (!pmu_find(system, "software", &software))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "%s lists no PMUs at all. Mount sysfs in this sandbox, or use --source timer.",
                    system->sysfs);
    if (platform.is_virtual && !has_counters)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "This virtual machine has no PMU. Use --source timer, which needs none, or "
                    "record on bare metal for %s.",
                    feature->name);
    if (platform.is_virtual)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "This virtual machine has counters, but its hypervisor does not pass on %s. "
                    "Use --source timer, or record on bare metal.",
                    feature->name);
    return FAIL(error, ERROR_UNSUPPORTED, "%s", feature->on_bare_metal);
}
