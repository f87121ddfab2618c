#include "collect/events/pmu.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/text.h"

struct field {
    size_t word; /* its offset in the attr */
    uint64_t mask;
};

bool pmu_find(const struct system *system, const char *name, struct pmu *pmu)
{
    int64_t type = read_number(-1, PMU_FOLDER "/%s/type", system->sysfs, name);
    size_t length = strlen(name);
    *pmu = (struct pmu){0};
    if (type < 0 || length >= sizeof pmu->name)
        return false;
    pmu->system = system;
    pmu->type = (uint32_t)type;
    memcpy(pmu->name, name, length + 1);
    return true;
}

struct pmu_list pmu_list(const struct system *system, const char *prefix)
{
    struct pmu_list list = {0};
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, PMU_FOLDER, system->sysfs);
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (list.count < COUNT_OF(list.items) && text_starts_with(entries[i]->d_name, prefix))
            list.count += pmu_find(system, entries[i]->d_name, &list.items[list.count]);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return list;
}

struct pmu_list pmu_list_cores(const struct system *system)
{
    if (system->arch == ARCH_AARCH64)
        return pmu_list(system, "armv");
    static const char *const names[] = {"cpu", "cpu_core", "cpu_atom", "cpu_lowpower"};
    struct pmu_list list = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        list.count += pmu_find(system, names[i], &list.items[list.count]);
    return list;
}

bool pmu_has(const struct pmu *pmu, const char *path)
{
    if (!pmu->system)
        return false;
    char whole[PATH_MAX];
    snprintf(whole, sizeof whole, PMU_FOLDER "/%s/%s", pmu->system->sysfs, pmu->name, path);
    return access(whole, F_OK) == 0;
}

bool pmu_read(const struct pmu *pmu, const char *path, struct buffer *out)
{
    return pmu->system && read_text(out, PMU_FOLDER "/%s/%s", pmu->system->sysfs, pmu->name, path);
}

uint64_t pmu_number(const struct pmu *pmu, const char *path, int base, uint64_t otherwise)
{
    struct buffer text = {0};
    uint64_t value = otherwise;
    if (pmu_read(pmu, path, &text) && text.size)
        value = strtoull(text.bytes, NULL, base);
    buffer_free(&text);
    return value;
}

void pmu_cpus(const struct pmu *pmu, id_list *cpus)
{
    if (pmu->system && !read_cpu_list(cpus, PMU_FOLDER "/%s/cpus", pmu->system->sysfs, pmu->name))
        read_cpu_list(cpus, PMU_FOLDER "/%s/cpumask", pmu->system->sysfs, pmu->name);
}

static struct field whole_word(const char *name)
{
    static const struct {
        const char *name;
        size_t offset;
    } words[] = {{"config", offsetof(struct event_attr, config)},
                 {"config1", offsetof(struct event_attr, config1)},
                 {"config2", offsetof(struct event_attr, config2)},
                 {"config3", offsetof(struct event_attr, config3)},
                 {"config4", offsetof(struct event_attr, config4)}};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcmp(name, words[i].name) == 0)
            return (struct field){words[i].offset, UINT64_MAX};
    return (struct field){0};
}

/* A format file reads like "config:0-7,32-35". */
static struct field find_term(const struct pmu *pmu, const char *term)
{
    struct field field = whole_word(term);
    if (field.mask || !pmu->system)
        return field;
    struct buffer text = {0};
    id_list bits = {0};
    char *colon = read_text(&text, PMU_FOLDER "/%s/format/%s", pmu->system->sysfs, pmu->name, term)
                      ? strchr(buffer_text(&text), ':')
                      : NULL;
    if (colon && id_list_parse(&bits, colon + 1, 64)) {
        *colon = '\0';
        field = whole_word(text.bytes);
        uint64_t listed = 0;
        VEC_EACH (bit, &bits)
            listed |= BIT(*bit);
        field.mask &= listed;
    }
    VEC_FREE(&bits);
    buffer_free(&text);
    return field;
}

uint64_t pmu_term_mask(const struct pmu *pmu, const char *term)
{
    return find_term(pmu, term).mask;
}

uint64_t pmu_term_value(const struct pmu *pmu, const char *term, const struct event_attr *attr)
{
    struct field field = find_term(pmu, term);
    uint64_t word = load_u64((const uint8_t *)attr + field.word), value = 0;
    for (unsigned bit = 64; bit--;)
        if (field.mask & BIT(bit))
            value = value << 1 | (word >> bit & 1);
    return value;
}

bool pmu_set_term(const struct pmu *pmu, const char *term, uint64_t value, struct event_attr *attr)
{
    struct field field = find_term(pmu, term);
    uint64_t word = load_u64((const uint8_t *)attr + field.word) & ~field.mask;
    for (unsigned bit = 0; bit < 64; bit++) {
        if (field.mask & BIT(bit)) {
            word |= (value & 1) << bit;
            value >>= 1;
        }
    }
    if (!field.mask || value)
        return false;
    memcpy((uint8_t *)attr + field.word, &word, sizeof word);
    return true;
}

void pmu_name_entries(const struct pmu *pmu, const char *folder, struct buffer *out)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, PMU_FOLDER "/%s/%s", pmu->system->sysfs, pmu->name, folder);
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, alphasort);
    const char *separator = "";
    for (int i = 0; i < count; i++) {
        /* Names with a dot are an event's scale or unit. */
        if (!strchr(entries[i]->d_name, '.')) {
            buffer_printf(out, "%s%s", separator, entries[i]->d_name);
            separator = ", ";
        }
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
}
