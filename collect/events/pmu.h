/* The kernel's description of a PMU in sysfs: its type, CPUs, capabilities and config fields. */
#pragma once

#include "base/error.h"
#include "collect/system.h"

#define PMU_FOLDER "%s/bus/event_source/devices"

/* All zeros is no PMU, which has nothing. */
struct pmu {
    const struct system *system;
    char name[64];
    uint32_t type;
};

struct pmu_list {
    struct pmu items[16];
    size_t count;
};

bool pmu_find(const struct system *system, const char *name, struct pmu *pmu);
/* Those whose names start with `prefix`, in order. */
struct pmu_list pmu_list(const struct system *system, const char *prefix);
/* The PMUs of the cores themselves: one, or one for each kind of core. */
struct pmu_list pmu_list_cores(const struct system *system);

/* Paths are relative to the PMU's folder. */
bool pmu_has(const struct pmu *pmu, const char *path);
bool pmu_read(const struct pmu *pmu, const char *path, struct buffer *out);
uint64_t pmu_number(const struct pmu *pmu, const char *path, int base, uint64_t otherwise);
/* Adds the CPUs it exists on; none means all. */
void pmu_cpus(const struct pmu *pmu, id_list *cpus);

/* The bits that a term takes in its config word; 0 if the PMU has no such term. */
uint64_t pmu_term_mask(const struct pmu *pmu, const char *term);
uint64_t pmu_term_value(const struct pmu *pmu, const char *term, const struct event_attr *attr);
/* False if there is no such term, or the value does not fit. */
bool pmu_set_term(const struct pmu *pmu, const char *term, uint64_t value, struct event_attr *attr);
/* Appends the names in one of its folders, such as "format", separated by commas. */
void pmu_name_entries(const struct pmu *pmu, const char *folder, struct buffer *out);
