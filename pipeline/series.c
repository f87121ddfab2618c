#include "pipeline/series.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "naming/namer.h"
#include "symbols/binary/shelf.h"

enum {
    SPARE_NAME_BYTES = 4 << 20,
};

struct shared_shelf {
    struct shelf shelf;
    unsigned users;
    size_t needed_bytes; /* for the names of its first recording */
};

static void release(struct shared_shelf **user)
{
    struct shared_shelf *shared = *user;
    *user = NULL;
    if (!shared || --shared->users)
        return;
    module_set_destroy(shared->shelf.modules);
    shelf_free(&shared->shelf);
    free(shared);
}

static bool provide_shelf(struct series *series, struct error *error)
{
    if (!series->shelf && (series->shelf = calloc(1, sizeof *series->shelf))) {
        series->shelf->users = 1;
        series->shelf->shelf.modules = module_set_create();
    }
    return (series->shelf && series->shelf->shelf.modules) || FAIL_MEMORY(error);
}

/* Names refer to each other, so a shelf cannot be thinned; it is replaced when it has doubled. */
static bool is_worn_out(struct shared_shelf *shared, const struct machine *machine)
{
    size_t size = module_set_size(shared->shelf.modules);
    if (!shared->needed_bytes)
        shared->needed_bytes = size;
    return size > 2 * shared->needed_bytes + SPARE_NAME_BYTES ||
           shelf_is_cluttered(&shared->shelf, machine);
}

static bool analyse(const struct series *series, const struct auxc2c_analyze_options *options,
                    struct installment *installment, struct error *error)
{
    struct recording_options opening = series->options;
    opening.paths.shelf = &installment->shelf->shelf;
    struct recording *recording =
        recording_open(descriptor_path_of(installment->file).text, &opening, error);
    struct auxc2c_error failure = {.size = sizeof failure};
    return recording && (installment->recording = handle_adopt(recording, error)) &&
           (auxc2c_analyze(installment->recording, options, &installment->analysis, &failure) ==
                AUXC2C_OK ||
            FAIL(error, ERROR_INPUT, "%s", failure.message));
}

bool series_analyse(struct series *series, int file, const struct auxc2c_analyze_options *options,
                    struct installment *installment, struct error *error)
{
    *installment = (struct installment){0};
    if (!provide_shelf(series, error)) {
        close(file);
        return false;
    }
    *installment = (struct installment){.file = file, .shelf = series->shelf};
    series->shelf->users++;
    bool ok = analyse(series, options, installment, error);
    if (!ok || is_worn_out(series->shelf, recording_of(installment->recording)->machine))
        release(&series->shelf);
    if (!ok)
        installment_free(installment);
    return ok;
}

void series_free(struct series *series)
{
    release(&series->shelf);
}

void installment_free(struct installment *installment)
{
    auxc2c_analysis_free(installment->analysis);
    auxc2c_close(installment->recording);
    if (installment->shelf)
        close(installment->file);
    release(&installment->shelf);
    *installment = (struct installment){0};
}
