#include "pipeline/series.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "naming/namer.h"
#include "symbols/binary/shelf.h"
#include "synth/timer/plan.h"

enum {
    SPARE_BYTES = 2 << 20,
};

struct shared_shelf {
    struct shelf shelf;
    unsigned users;
    struct plan_store plans;
    size_t name_bytes, plan_bytes; /* what one recording needed */
};

static void release(struct shared_shelf **user)
{
    struct shared_shelf *shared = *user;
    *user = NULL;
    if (!shared || --shared->users)
        return;
    module_set_release(shared->shelf.modules);
    plan_store_release(&shared->plans);
    shelf_free(&shared->shelf);
    free(shared);
}

static bool provide_shelf(struct series *series, struct error *error)
{
    if (!series->shelf && (series->shelf = calloc(1, sizeof *series->shelf))) {
        series->shelf->users = 1;
        series->shelf->shelf.modules = module_set_create();
        plan_store_init(series->shelf->shelf.plans = &series->shelf->plans);
    }
    return (series->shelf && series->shelf->shelf.modules) || FAIL_MEMORY(error);
}

static bool has_doubled(size_t size, size_t *first_size)
{
    if (!*first_size)
        *first_size = size;
    return size > 2 * *first_size + SPARE_BYTES;
}

/* What is kept refers to each other and cannot be thinned, so it is dropped whole. */
static void tidy(struct series *series, const struct machine *machine)
{
    struct shared_shelf *shared = series->shelf;
    if (has_doubled(plan_store_size(&shared->plans), &shared->plan_bytes)) {
        plan_store_release(&shared->plans);
        plan_store_init(&shared->plans);
        shared->plan_bytes = 0;
    }
    struct module_set *modules;
    if (has_doubled(module_set_size(shared->shelf.modules), &shared->name_bytes) &&
        (modules = module_set_create())) {
        module_set_release(shared->shelf.modules);
        shared->shelf.modules = modules;
        shared->name_bytes = 0;
    }
    if (shelf_is_cluttered(&shared->shelf, machine))
        release(&series->shelf);
}

static bool analyse(const struct series *series, const struct auxc2c_analyze_options *options,
                    struct installment *installment, struct error *error)
{
    struct recording_options opening = series->options;
    /* More would be no faster on a few seconds, and a shelf is for one thread. */
    opening.workers = 1;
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
    if (analyse(series, options, installment, error)) {
        tidy(series, recording_of(installment->recording)->machine);
        return true;
    }
    release(&series->shelf);
    installment_free(installment);
    return false;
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
