#include "synth/pt/setup.h"

#include <stdlib.h>

#include "synth/x86_model.h"

enum info_word {
    INFO_PMU_TYPE,
    INFO_TIME_SHIFT,
    INFO_TIME_MULTIPLIER,
    INFO_TIME_ZERO,
    INFO_HAS_TIME_ZERO,
    INFO_TSC_MASK,
    INFO_SNAPSHOT = 8,
    INFO_PER_CPU,
    INFO_MTC_MASK,
    INFO_MTC_PERIOD_MASK,
    INFO_TSC_TICKS,
    INFO_CRYSTAL_TICKS,
    INFO_CYC_MASK,
    INFO_NOMINAL_RATIO,
    INFO_FILTER_LENGTH,
    INFO_FILTER,
};

#define CONFIG_PASS_THROUGH BIT(0)
#define CONFIG_POWER_EVENTS BIT(4)
#define CONFIG_BRANCH BIT(13)
#define CONFIG_EVENT_TRACE BIT(31)
#define CONFIG_NO_TNT BIT(55)

enum {
    LONGEST_MTC_SHIFT = 15,
    BUS_HERTZ = 100000000,
};

/* Old recordings lack the later words. */
static uint64_t info(const struct perf_file *file, enum info_word word)
{
    return word < file->aux_info.count / 8 ? load_u64(file->aux_info.items + 8 * (size_t)word) : 0;
}

static void read_cpu(const char *cpu_id, struct ipt_settings *settings)
{
    struct x86_model cpu = x86_model_parse(cpu_id);
    if (!cpu.is_intel)
        return;
    settings->family = (uint16_t)cpu.family;
    settings->model = (uint8_t)cpu.model;
    const char *comma = strrchr(cpu_id, ','), *dash = strrchr(cpu_id, '-');
    if (comma || dash)
        settings->stepping = (uint8_t)strtoul((comma ? comma : dash) + 1, NULL, comma ? 10 : 16);
}

static void read_rates(const struct perf_file *file, uint64_t config, struct pt_setup *setup)
{
    struct ipt_rates *rates = &setup->settings.rates;
    uint64_t period_mask = info(file, INFO_MTC_PERIOD_MASK);
    if (period_mask)
        rates->mtc_shift = (uint8_t)min_u64((config & period_mask) >> __builtin_ctzll(period_mask),
                                            LONGEST_MTC_SHIFT);
    rates->tsc_ticks = (uint32_t)info(file, INFO_TSC_TICKS);
    rates->crystal_ticks = (uint32_t)info(file, INFO_CRYSTAL_TICKS);
    rates->counts_cycles = config & info(file, INFO_CYC_MASK);
    rates->nominal_ratio = (uint8_t)info(file, INFO_NOMINAL_RATIO);
    if (!rates->nominal_ratio)
        rates->nominal_ratio =
            (uint8_t)((pt_setup_tsc_frequency(setup) + BUS_HERTZ / 2) / BUS_HERTZ);
    setup->has_cycles = rates->counts_cycles || (config & info(file, INFO_MTC_MASK));
}

/* "filter 0x1000/0x200@/bin/ls,filter 0xffffffff81000000/0x80"; other actions set no range. */
static void read_filters(const struct perf_file *file, struct pt_setup *setup)
{
    static const char action[] = "filter ";
    const size_t start = 8 * (size_t)INFO_FILTER;
    char text[4096] = "";
    if (file->aux_info.count > start)
        memcpy(text, file->aux_info.items + start,
               min_u64(min_u64(info(file, INFO_FILTER_LENGTH), file->aux_info.count - start),
                       sizeof text - 1));
    for (char *at = text;
         setup->filter_count < COUNT_OF(setup->filters) && (at = strstr(at, action));) {
        struct pt_filter *filter = &setup->filters[setup->filter_count++];
        filter->start = strtoull(at + strlen(action), &at, 0);
        filter->size = strtoull(at + strspn(at, " /"), &at, 0);
        at += strspn(at, " ");
        if (*at != '@')
            continue;
        at += strspn(at, "@ ");
        size_t length = strcspn(at, ", ");
        memcpy(filter->path, at, min_u64(length, sizeof filter->path - 1));
        at += length;
    }
}

bool pt_setup_traces(const struct pt_setup *setup, const struct mapping *mapping, uint64_t ip)
{
    for (unsigned i = 0; i < setup->filter_count; i++) {
        const struct pt_filter *filter = &setup->filters[i];
        uint64_t place = ip;
        if (*filter->path) {
            if (!mapping || strncmp(mapping->path, filter->path, sizeof filter->path - 1) != 0)
                continue;
            place = ip - mapping->start + mapping->file_offset;
        }
        if (place - filter->start < filter->size)
            return true;
    }
    return false;
}

bool pt_setup_read(const struct perf_file *file, struct pt_setup *setup, struct error *error)
{
    if (file->is_bare) {
        /* Nothing says how it was recorded, so any packet may come. */
        *setup =
            (struct pt_setup){.conversion = file->time_conversion,
                              .has_time = file->time_conversion.valid,
                              .has_power_events = true,
                              .has_cycles = true,
                              .settings = {.rates.counts_cycles = true, .has_event_trace = true}};
        read_cpu(file->features.cpu_id, &setup->settings);
        return true;
    }
    if (file->aux_info.count / 8 <= INFO_PER_CPU || info(file, INFO_TIME_SHIFT) > 32 ||
        info(file, INFO_TIME_MULTIPLIER) > UINT32_MAX)
        return FAIL(error, ERROR_INPUT,
                    "%s: the description of its Intel PT trace is damaged; record it again",
                    file->path);
    *setup = (struct pt_setup){
        .conversion = {.valid = info(file, INFO_HAS_TIME_ZERO) && info(file, INFO_TIME_MULTIPLIER),
                       .shift = info(file, INFO_TIME_SHIFT),
                       .multiplier = info(file, INFO_TIME_MULTIPLIER),
                       .zero = info(file, INFO_TIME_ZERO)},
        .is_snapshot = info(file, INFO_SNAPSHOT),
        .is_per_cpu = info(file, INFO_PER_CPU),
    };
    VEC_EACH (event, &file->events)
        if (!setup->event && event->attr.type == info(file, INFO_PMU_TYPE))
            setup->event = event;
    uint64_t config = setup->event ? setup->event->attr.config : 0;
    setup->has_time = setup->conversion.valid && (config & info(file, INFO_TSC_MASK)) &&
                      (setup->event->attr.sample_type & PERF_SAMPLE_TIME);
    setup->has_power_events = config & CONFIG_POWER_EVENTS;
    setup->settings.has_event_trace = config & CONFIG_EVENT_TRACE;
    if ((config & CONFIG_PASS_THROUGH) && !(config & CONFIG_BRANCH))
        setup->settings.depth = IPT_DEPTH_EVENTS;
    else if (config & CONFIG_NO_TNT)
        setup->settings.depth = IPT_DEPTH_PACKETS;
    read_cpu(file->features.cpu_id, &setup->settings);
    read_rates(file, config, setup);
    read_filters(file, setup);
    return true;
}

uint64_t pt_setup_time(const struct pt_setup *setup, uint64_t tsc)
{
    return setup->has_time && tsc ? time_from_counter(&setup->conversion, tsc) : 0;
}

uint64_t pt_setup_tsc(const struct pt_setup *setup, uint64_t time)
{
    const struct time_conversion *by = &setup->conversion;
    return by->valid ? (time - by->zero) / by->multiplier << by->shift : 0;
}

uint64_t pt_setup_tsc_frequency(const struct pt_setup *setup)
{
    const struct time_conversion *by = &setup->conversion;
    return by->multiplier ? (UINT64_C(1000000000) << by->shift) / by->multiplier : 0;
}
