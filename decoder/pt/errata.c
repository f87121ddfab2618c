/* Which errata libipt is to work around. */
#include "decoder/pt/walker.h"

#ifdef HAVE_LIBIPT
#include "decoder/pt/walker_state.h"

/* For CPUs that are newer than libipt 2.0. */
static struct pt_errata recent_errata(unsigned family, unsigned model)
{
    switch (family << 8 | model) {
    case 0x6aa: /* clients with two kinds of core, from Raptor Lake on */
    case 0x6ac:
    case 0x6b5:
    case 0x6b7:
    case 0x6ba:
    case 0x6bd:
    case 0x6c5:
    case 0x6c6:
    case 0x6cc:
    case 0x6d5:
    case 0x1201:
    case 0x1203:
        return (struct pt_errata){.bdm70 = 1, .skd022 = 1, .apl11 = 1};
    case 0x6ad: /* servers with large cores, from Emerald Rapids on */
    case 0x6ae:
    case 0x6cf:
    case 0x1301:
        return (struct pt_errata){.bdm70 = 1, .skd022 = 1};
    case 0x6af: /* servers with small cores */
    case 0x6b6:
    case 0x6dd:
        return (struct pt_errata){.apl11 = 1};
    default:
        return (struct pt_errata){0};
    }
}

void ipt_choose_errata(const struct ipt_settings *settings, struct pt_config *config)
{
    if (!settings->family)
        return;
    config->cpu = (struct pt_cpu){pcv_intel, settings->family, settings->model, settings->stepping};
    if (pt_cpu_errata(&config->errata, &config->cpu) < 0)
        config->errata = recent_errata(settings->family, settings->model);
}
#endif
