/* What perf_event_open refuses: first the core of the kernel, by its age, and then each driver. */
#include <errno.h>

#include "traces/sim_kernel.h"

#define ANY_EXCLUSION                                                                              \
    (ATTR_EXCLUDE_USER | ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV | ATTR_EXCLUDE_IDLE |               \
     ATTR_EXCLUDE_HOST | ATTR_EXCLUDE_GUEST)

static const struct age {
    uint64_t kernel;
    uint32_t attr_size;
    unsigned flag_bits, sample_bits;
} ages[] = {{310, 96, 23, 16},  {316, 96, 25, 18},  {319, 104, 25, 19}, {401, 112, 26, 19},
            {403, 112, 27, 19}, {412, 112, 29, 19}, {414, 112, 29, 20}, {504, 112, 32, 20},
            {507, 120, 33, 22}, {512, 120, 35, 25}, {513, 128, 38, 25}, {603, 136, 38, 25}};

static int check_age(const struct sim_settings *settings, struct event_attr *attr,
                     unsigned long flags)
{
    const struct age *age = ages;
    while (age + 1 < ages + COUNT_OF(ages) && age[1].kernel <= settings->kernel)
        age++;
    if (settings->kernel < 314 && (flags & PERF_FLAG_FD_CLOEXEC))
        return EINVAL;
    for (size_t at = age->attr_size; at < attr->size; at++) {
        if (((const uint8_t *)attr)[at]) {
            attr->size = age->attr_size;
            return E2BIG;
        }
    }
    return attr->flags >> age->flag_bits || attr->sample_type >> age->sample_bits || attr->reserved
               ? EINVAL
               : 0;
}

static int check_fields(const struct sim_settings *settings, const struct event_attr *attr)
{
    const uint64_t weights = PERF_SAMPLE_WEIGHT | SAMPLE_FIELD_WEIGHT_STRUCT;
    uint64_t registers = settings->cpu >= SIM_NEOVERSE ? BIT(33) - 1 : 0xff0fff;
    bool is_bad = (attr->sample_type & weights) == weights ||
                  ((attr->sample_type & PERF_SAMPLE_REGS_USER) && !attr->sample_regs_user) ||
                  ((attr->sample_type & PERF_SAMPLE_REGS_INTR) && !attr->sample_regs_intr) ||
                  ((attr->sample_regs_user | attr->sample_regs_intr) & ~registers) ||
                  ((attr->sample_type & PERF_SAMPLE_BRANCH_STACK) && !attr->branch_sample_type) ||
                  attr->sample_stack_user % 8 ||
                  ((attr->flags & ATTR_FREQ) && attr->period > 100000);
    return is_bad ? EINVAL : 0;
}

static int check_rights(const struct sim_settings *settings, const struct event_attr *attr, int pid)
{
    /* Debian's own level. */
    if (settings->paranoid > 2 && settings->only_perfmon)
        return EACCES;
    bool sees_kernel = !(attr->flags & ATTR_EXCLUDE_KERNEL) ||
                       (attr->sample_type & PERF_SAMPLE_PHYS_ADDR) ||
                       (settings->kernel >= 612 && (attr->sample_type & PERF_SAMPLE_CALLCHAIN) &&
                        !(attr->flags & ATTR_EXCLUDE_CALLCHAIN_KERNEL));
    uint64_t highest = pid == -1 ? 0 : sees_kernel ? 1 : 2;
    bool is_forbidden = settings->paranoid > highest || (attr->flags & ATTR_NAMESPACES);
    return is_forbidden && !settings->capable ? EACCES : 0;
}

static int check_intel_core(const struct sim_settings *settings, const struct event_attr *attr,
                            int cpu, const struct sim_event *leader)
{
    bool is_small = attr->type == SIM_TYPE_ATOM || settings->cpu == SIM_GRACEMONT;
    bool is_golden_cove = !is_small && settings->cpu != SIM_SKYLAKE;
    uint64_t precision = bits_of(attr->flags, 15, 16), code = attr->config & 0xffff;
    if (settings->cpu > SIM_GRACEMONT ||
        (settings->cpu == SIM_ALDER ? is_small != (cpu >= 2) : attr->type == SIM_TYPE_ATOM))
        return ENOENT;
    if (precision > (settings->kernel < 405 ? 2u : 3u))
        return EOPNOTSUPP;
    if ((attr->flags & ATTR_AUX_OUTPUT) && settings->cpu != SIM_GRACEMONT)
        return EOPNOTSUPP;
    /* Level 3 needs counter 0, which cannot count load latency. */
    if ((precision && !attr->period) || (is_golden_cove && code == 0x01cd && precision == 3) ||
        ((attr->flags & ATTR_AUX_OUTPUT) &&
         (!precision || !leader || !sim_is_trace(&leader->attr))))
        return EINVAL;
    if (is_golden_cove && code == 0x01cd && (attr->sample_type & PERF_SAMPLE_DATA_SRC) &&
        (!leader || (leader->attr.config & 0xffff) != 0x8203))
        return ENODATA;
    return attr->config1 >> 16 ? EINVAL : 0;
}

static int check_ibs(const struct sim_settings *settings, const struct event_attr *attr, int pid)
{
    bool filters = settings->kernel >= 614 && (attr->config2 & 1);
    uint64_t allowed = filters ? ATTR_EXCLUDE_USER | ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV : 0;
    uint64_t latency = settings->cpu == SIM_ZEN5 ? attr->config1 & 0xfff : 0;
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
        return EOPNOTSUPP;
    bool is_bad = (attr->flags & ANY_EXCLUSION & ~allowed) ||
                  (attr->config & ~(BIT(19) | BIT(16))) || !attr->period ||
                  (!(attr->flags & ATTR_FREQ) &&
                   (settings->kernel >= 615 ? attr->period < 144 : attr->period % 16 != 0)) ||
                  (latency && (latency < 128 || latency > 2048)) ||
                  (settings->kernel < 602 && pid != -1);
    return is_bad ? EINVAL : 0;
}

static int check_spe(const struct sim_settings *settings, const struct event_attr *attr)
{
    if (attr->flags & ATTR_EXCLUDE_IDLE)
        return EOPNOTSUPP;
    if (attr->flags & ATTR_FREQ)
        return EINVAL;
    /* Physical addresses and physical timestamps. */
    return (attr->config & (BIT(1) | BIT(2))) && !settings->capable && settings->paranoid > 1
               ? EACCES
               : 0;
}

/* The described CPUs have MTC periods 0, 3, 6 and 9, and PSB periods up to 5. */
static int check_pt(const struct sim_settings *settings, const struct event_attr *attr)
{
    bool is_bad = ((attr->config & BIT(13)) && !(attr->config & BIT(0))) ||
                  ((attr->config & BIT(9)) && !(0x249 >> bits_of(attr->config, 14, 17) & 1)) ||
                  bits_of(attr->config, 24, 27) > 5 ||
                  ((attr->config & BIT(12)) && settings->cpu == SIM_SKYLAKE);
    return is_bad ? EINVAL : 0;
}

static int check_driver(const struct sim_settings *settings, const struct event_attr *attr, int pid,
                        int cpu, const struct sim_event *leader)
{
    switch (attr->type) {
    case PERF_TYPE_SOFTWARE:
        if (attr->config == PERF_COUNT_SW_DUMMY && settings->kernel < 312)
            return ENOENT;
        return attr->sample_type & PERF_SAMPLE_BRANCH_STACK ? EOPNOTSUPP : 0;
    case PERF_TYPE_RAW:
    case SIM_TYPE_ATOM:
        return check_intel_core(settings, attr, cpu, leader);
    case SIM_TYPE_IBS:
        return check_ibs(settings, attr, pid);
    case SIM_TYPE_SPE:
        return check_spe(settings, attr);
    case SIM_TYPE_PT:
        return check_pt(settings, attr);
    case SIM_TYPE_ETM:
        return cpu == SIM_CPUS - 1 ? ENOENT : 0; /* that CPU has no trace unit */
    default:
        return ENOENT;
    }
}

int sim_check_event(const struct sim_kernel *kernel, struct event_attr *attr, int pid, int cpu,
                    const struct sim_event *leader, unsigned long flags)
{
    const struct sim_settings *settings = &kernel->settings;
    int number = settings->seccomp ? EPERM : check_age(settings, attr, flags);
    if (!number)
        number = check_fields(settings, attr);
    if (!number)
        number = check_rights(settings, attr, pid);
    if (!number && leader && pid > 0 && (uint64_t)pid == settings->exiting)
        number = settings->kernel >= 612 ? ENODEV : ESRCH;
    if (!number && (cpu < 0 || (uint64_t)cpu >= settings->cpus))
        number = EINVAL;
    if (!number && leader &&
        (leader->leader != leader || leader->cpu != cpu || leader->pid != pid ||
         leader->attr.clockid != attr->clockid))
        number = EINVAL;
    return number ? number : check_driver(settings, attr, pid, cpu, leader);
}
