#include "synth/etm/snapshot.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/limits.h"
#include "base/text.h"
#include "decoder/etm/decoder.h"
#include "synth/etm/snapshot_files.h"

struct device {
    const char *name, *type;
    bool is_core, is_source;
    uint32_t cpu; /* cores count in the order of the device list */
    ini_entries entries;
    const struct device *core; /* of a source; like the next, NULL if not stated */
    const char *buffer;
    bool is_read; /* a source whose buffer was found */
};

struct loader {
    struct etm_trace *trace;
    struct etm_snapshot *snapshot;
    struct warnings *warnings;
    ini_entries top, metadata;
    VEC(struct device) devices;
    uint32_t core_count, buffer_count;
    bool has_one_route; /* one buffer, and no word of which sources write to it */
};

static bool starts_like(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static uint64_t number_or(const char *text, uint64_t otherwise)
{
    uint64_t value;
    return text && text_to_u64(text, &value) ? value : otherwise;
}

/* Turns a failure into a warning, unless nothing could go on after it. */
static bool go_without(const struct loader *loader, const char *what, const struct error *error)
{
    if (error->kind == ERROR_MEMORY)
        return false;
    warnings_add(loader->warnings, "%s of the snapshot is left out: %s.", what, error->message);
    return true;
}

/* A dump that names no space, or one that is not known here, may be of any. */
static unsigned spaces_named(const char *name)
{
    static const struct {
        const char *name;
        unsigned spaces;
    } known[] = {
        {"S", ETM_SPACE_EL1_SECURE | ETM_SPACE_EL2_SECURE | ETM_SPACE_EL3},
        {"N", ETM_SPACE_EL1 | ETM_SPACE_EL2},
        {"H", ETM_SPACE_EL2},
        {"EL1S", ETM_SPACE_EL1_SECURE},
        {"EL1N", ETM_SPACE_EL1},
        {"EL2", ETM_SPACE_EL2 | ETM_SPACE_EL2_SECURE},
        {"EL2N", ETM_SPACE_EL2},
        {"EL2S", ETM_SPACE_EL2_SECURE},
        {"EL3", ETM_SPACE_EL3},
    };
    for (size_t i = 0; name && i < COUNT_OF(known); i++)
        if (strcasecmp(name, known[i].name) == 0)
            return known[i].spaces;
    return ~0u;
}

static bool add_dump(struct loader *loader, const struct device *core,
                     const struct ini_entry *first, struct error *error)
{
    struct etm_snapshot *snapshot = loader->snapshot;
    const char *name = ini_value_from(&core->entries, first, "file");
    const char *address = ini_value_from(&core->entries, first, "address");
    struct memory_dump dump = {
        .cpu = core->cpu, .spaces = spaces_named(ini_value_from(&core->entries, first, "space"))};
    if (!name || !address || !text_to_u64(address, &dump.address))
        return FAIL(error, ERROR_INPUT, "[%s] of %s lacks a file or an address", first->section,
                    core->name);
    if (snapshot->dumps.count == LIMIT_SNAPSHOT_DUMPS)
        return FAIL(error, ERROR_LIMIT, "there are more than %u", LIMIT_SNAPSHOT_DUMPS);
    if (!snapshot_open_file(snapshot, name, &dump.file, error))
        return false;
    uint64_t size = snapshot->files.items[dump.file].size;
    uint64_t length = number_or(ini_value_from(&core->entries, first, "length"), 0);
    dump.offset = min_u64(number_or(ini_value_from(&core->entries, first, "offset"), 0), size);
    dump.size = min_u64(size - dump.offset, length ? length : size);
    return VEC_PUSH(&snapshot->dumps, dump) || FAIL_MEMORY(error);
}

static bool add_device(struct loader *loader, const char *file, struct error *error)
{
    if (!VEC_PUSH(&loader->devices, (struct device){.name = "", .type = ""}))
        return FAIL_MEMORY(error);
    struct device *device = &loader->devices.items[loader->devices.count - 1];
    if (!snapshot_read_ini(loader->snapshot, file, &device->entries, error))
        return false;
    const char *name = ini_value(&device->entries, "device", "name");
    const char *type = ini_value(&device->entries, "device", "type");
    const char *class = ini_value(&device->entries, "device", "class");
    if (!name || !class)
        return FAIL(error, ERROR_INPUT, "%s gives no name or class under [device]", file);
    device->name = name;
    device->type = type ? type : "";
    device->is_source = strcasecmp(class, "trace_source") == 0;
    device->is_core = strcasecmp(class, "core") == 0;
    device->cpu = device->is_core ? loader->core_count++ : UNKNOWN_ID;
    VEC_EACH (entry, &device->entries) {
        bool is_first = entry == device->entries.items || entry[-1].section != entry->section;
        if (is_first && starts_like(entry->section, "dump") &&
            !add_dump(loader, device, entry, error) && !go_without(loader, "A memory dump", error))
            return false;
    }
    return true;
}

/* Letter case counts only where it alone tells two devices apart. */
static struct device *device_named(const struct loader *loader, const char *name, bool is_core)
{
    struct device *found = NULL;
    VEC_EACH (device, &loader->devices) {
        if (!(is_core ? device->is_core : device->is_source) || strcasecmp(device->name, name) != 0)
            continue;
        if (strcmp(device->name, name) == 0)
            return device;
        found = found ? found : device;
    }
    return found;
}

/* The name of a buffer as its own section spells it. */
static const char *buffer_named(const struct loader *loader, const char *name)
{
    const char *found = name;
    VEC_EACH (entry, &loader->metadata) {
        if (strcasecmp(entry->key, "name") != 0 || strcasecmp(entry->value, name) != 0)
            continue;
        if (strcmp(entry->value, name) == 0)
            return name;
        found = entry->value;
    }
    return found;
}

/* Gives each source its core and its buffer, as the metadata names them. */
static void connect_sources(const struct loader *loader)
{
    VEC_EACH (entry, &loader->metadata) {
        bool names_core = strcasecmp(entry->section, "core_trace_sources") == 0;
        if (!names_core && strcasecmp(entry->section, "source_buffers") != 0)
            continue;
        struct device *source = device_named(loader, names_core ? entry->value : entry->key, false);
        if (source && names_core && !source->core)
            source->core = device_named(loader, entry->key, true);
        if (source && !names_core && !source->buffer)
            source->buffer = buffer_named(loader, entry->value);
    }
}

static uint32_t register_of(const struct device *source, const char *name)
{
    return (uint32_t)number_or(ini_value(&source->entries, "regs", name), 0);
}

static enum etm_profile profile_of(const char *core)
{
    const char *end = strrchr(core, '-');
    if (starts_like(core, "Cortex-M") || (end && strcasecmp(end, "-M") == 0))
        return ETM_PROFILE_M;
    return starts_like(core, "Cortex-R") || (end && strcasecmp(end, "-R") == 0) ? ETM_PROFILE_R
                                                                                : ETM_PROFILE_A;
}

/* False for a source that traces no instructions. */
static bool describe_unit(const struct device *source, struct etm_unit *unit)
{
    const char *type = source->type;
    if (starts_like(type, "ETM3") || starts_like(type, "PTM") || starts_like(type, "PFT")) {
        unit->protocol = starts_like(type, "ETM3") ? ETM_V3 : ETM_PTM;
        unit->config = register_of(source, "ETMCR");
        unit->idr[0] = register_of(source, "ETMIDR");
        unit->extension = register_of(source, "ETMCCER");
        unit->trace_id = register_of(source, "ETMTRACEIDR") % ETM_TRACE_IDS;
        return true;
    }
    unit->protocol = starts_like(type, "ETE") ? ETM_ETE : ETM_V4;
    unit->config = register_of(source, "TRCCONFIGR");
    unit->extension = register_of(source, "TRCDEVARCH");
    unit->trace_id = register_of(source, "TRCTRACEIDR") % ETM_TRACE_IDS;
    for (unsigned i = 0; i < COUNT_OF(unit->idr); i++) {
        char name[sizeof "TRCIDR4294967295"];
        snprintf(name, sizeof name, "TRCIDR%u", i);
        unit->idr[i] = register_of(source, name);
    }
    return starts_like(type, "ETE") || starts_like(type, "ETM4");
}

static bool feeds(const struct loader *loader, const struct device *source, const char *buffer)
{
    return source->buffer ? strcmp(source->buffer, buffer) == 0 : loader->has_one_route;
}

static bool add_units(struct loader *loader, const char *buffer, struct etm_fragment *fragment)
{
    struct etm_trace *trace = loader->trace;
    VEC_EACH (source, &loader->devices) {
        struct etm_unit unit = {.sink = fragment->sink};
        if (!source->is_source || !feeds(loader, source, buffer) || !describe_unit(source, &unit))
            continue;
        const struct device *core = source->core;
        source->is_read = true;
        unit.cpu = core ? core->cpu : loader->core_count++;
        unit.profile = core ? profile_of(core->type) : ETM_PROFILE_A;
        if (fragment->unit == UNKNOWN_ID) {
            fragment->unit = (uint32_t)trace->units.count;
            fragment->cpu = unit.cpu;
        }
        if (!VEC_PUSH(&trace->units, unit))
            return false;
    }
    return true;
}

static bool add_extents(struct loader *loader, const char *files, struct etm_fragment *fragment,
                        struct error *error)
{
    char *list = arena_strdup(&loader->snapshot->arena, files);
    if (!list)
        return FAIL_MEMORY(error);
    fragment->first_extent = loader->trace->extents.count;
    for (const char *name; (name = ini_next_item(&list));) {
        struct etm_extent extent = {0};
        if (fragment->extent_count == LIMIT_SNAPSHOT_DEVICES)
            return FAIL(error, ERROR_LIMIT, "it has more than %u files", LIMIT_SNAPSHOT_DEVICES);
        if (!snapshot_open_file(loader->snapshot, name, &extent.file, error))
            return false;
        extent.size = loader->snapshot->files.items[extent.file].size;
        if (extent.size && !VEC_PUSH(&loader->trace->extents, extent))
            return FAIL_MEMORY(error);
        fragment->extent_count += extent.size != 0;
        fragment->size += extent.size;
    }
    return true;
}

static bool add_buffer(struct loader *loader, const char *section, uint32_t sink,
                       struct error *error)
{
    static const char *const formats[] = {
        [ETM_RAW] = "source_data", [ETM_FRAMES] = "coresight", [ETM_DSTREAM] = "dstream_coresight"};
    const char *name = ini_value(&loader->metadata, section, "name");
    const char *files = ini_value(&loader->metadata, section, "file");
    const char *format = ini_value(&loader->metadata, section, "format");
    if (!name || !files)
        return FAIL(error, ERROR_INPUT, "[%s] lacks a name or a file", section);
    unsigned kind = format ? 0 : ETM_FRAMES;
    while (format && kind < COUNT_OF(formats) && strcasecmp(format, formats[kind]) != 0)
        kind++;
    if (kind == COUNT_OF(formats))
        return FAIL(error, ERROR_UNSUPPORTED, "%s has the unknown format '%s'", name, format);
    struct etm_fragment fragment = {.pid = UNKNOWN_ID,
                                    .tid = UNKNOWN_ID,
                                    .unit = UNKNOWN_ID,
                                    .sink = sink,
                                    .format = (enum etm_format)kind};
    if (!add_units(loader, name, &fragment))
        return FAIL_MEMORY(error);
    if (fragment.unit == UNKNOWN_ID)
        return FAIL(error, ERROR_UNSUPPORTED, "no ETM, ETE or PTM writes to %s", name);
    if (!add_extents(loader, files, &fragment, error))
        return false;
    return !fragment.size || VEC_PUSH(&loader->trace->fragments, fragment) || FAIL_MEMORY(error);
}

static bool add_buffers(struct loader *loader, const char *metadata, struct error *error)
{
    const char *named = ini_value(&loader->metadata, "trace_buffers", "buffers");
    char *list = arena_strdup(&loader->snapshot->arena, named ? named : "");
    if (!list)
        return FAIL_MEMORY(error);
    const char *sections[LIMIT_SNAPSHOT_BUFFERS];
    for (const char *section; (section = ini_next_item(&list));) {
        if (loader->buffer_count == COUNT_OF(sections))
            return FAIL(error, ERROR_LIMIT, "%s/%s: more than %u buffers; list fewer",
                        loader->snapshot->folder, metadata, LIMIT_SNAPSHOT_BUFFERS);
        sections[loader->buffer_count++] = section;
    }
    if (!loader->buffer_count)
        return FAIL(error, ERROR_INPUT, "%s/%s lists no buffers under [trace_buffers]",
                    loader->snapshot->folder, metadata);
    loader->has_one_route = loader->buffer_count == 1;
    VEC_EACH (entry, &loader->metadata)
        loader->has_one_route &= strcasecmp(entry->section, "source_buffers") != 0;
    for (uint32_t i = 0; i < loader->buffer_count; i++)
        if (!add_buffer(loader, sections[i], i, error) &&
            !go_without(loader, "A trace buffer", error))
            return false;
    return true;
}

static void warn_of_loose_ends(const struct loader *loader, const char *metadata)
{
    VEC_EACH (source, &loader->devices) {
        struct etm_unit unit = {0};
        if (!source->is_source || !describe_unit(source, &unit))
            continue;
        if (!source->is_read)
            warnings_add(loader->warnings,
                         "%s of the snapshot is left out: [source_buffers] in %s gives it no "
                         "buffer that could be read.",
                         source->name, metadata);
        else if (!source->core)
            warnings_add(loader->warnings,
                         "%s of the snapshot is shown as a CPU of its own: [core_trace_sources] in "
                         "%s gives it no core of the device list.",
                         source->name, metadata);
    }
}

static bool load(struct loader *loader, struct error *error)
{
    const char *folder = loader->snapshot->folder;
    if (!snapshot_read_ini(loader->snapshot, "snapshot.ini", &loader->top, error))
        return false;
    const char *metadata = ini_value(&loader->top, "trace", "metadata");
    if (!metadata)
        return FAIL(error, ERROR_INPUT,
                    "%s/snapshot.ini names no metadata under [trace]: the snapshot has no trace",
                    folder);
    if (!snapshot_read_ini(loader->snapshot, metadata, &loader->metadata, error))
        return false;
    VEC_EACH (entry, &loader->top) {
        if (strcasecmp(entry->section, "device_list") != 0)
            continue;
        if (loader->devices.count == LIMIT_SNAPSHOT_DEVICES)
            return FAIL(error, ERROR_LIMIT, "%s/snapshot.ini: more than %u devices; list fewer",
                        folder, LIMIT_SNAPSHOT_DEVICES);
        if (!add_device(loader, entry->value, error) && !go_without(loader, "A device", error))
            return false;
    }
    connect_sources(loader);
    if (!add_buffers(loader, metadata, error))
        return false;
    warn_of_loose_ends(loader, metadata);
    return etm_index_units(loader->trace) || FAIL_MEMORY(error);
}

bool etm_snapshot_open(struct etm_trace *trace, const char *folder, struct error *error)
{
    trace->snapshot = calloc(1, sizeof *trace->snapshot);
    if (!trace->snapshot)
        return FAIL_MEMORY(error);
    trace->snapshot->folder = folder;
    trace->snapshot->real_folder = realpath(folder, NULL);
    if (!trace->snapshot->real_folder)
        return FAIL_ERRNO(error, "%s", folder);
    struct loader loader = {
        .trace = trace, .snapshot = trace->snapshot, .warnings = &trace->recording->warnings};
    bool ok = load(&loader, error);
    VEC_EACH (device, &loader.devices)
        VEC_FREE(&device->entries);
    VEC_FREE(&loader.devices);
    VEC_FREE(&loader.top);
    VEC_FREE(&loader.metadata);
    return ok;
}
