#include "collect/capture/sleeps/postgres.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/text.h"
#include "collect/capture/runtimes/remote.h"

/* An event has its class in the top byte, and the number of the lock or of its type at the bottom.
 */
enum {
    CLASS_SHIFT = 24,
    CLASS_LWLOCK = 1,
    CLASS_LOCK = 3,
    LONGEST_NAME = 48,
};

bool postgres_find_names(const struct system *system, const struct sideband_record *record,
                         struct postgres_names *names)
{
    static const char *const wanted[] = {"my_wait_event_info", "LockTagTypeNames",
                                         "IndividualLWLockNames", NULL};
    struct exported_symbol found[COUNT_OF(wanted)];
    if (record->type != RECORD_MMAP || !(record->mmap.protection & PROT_EXEC) ||
        strcmp(text_base_name(record->mmap.path), "postgres") != 0)
        return false;
    mapped_exports(system, record, wanted, found);
    *names = (struct postgres_names){found[0].address, found[1], found[2]};
    return names->event_pointer;
}

uint32_t postgres_lock_event(const struct system *system, const struct thread_files *thread)
{
    struct remote remote = {system, thread->pid, .tid = thread->tid};
    uint32_t event =
        (uint32_t)remote_number(&remote, remote_word(&remote, thread->event_pointer), sizeof event);
    return event >> CLASS_SHIFT == CLASS_LWLOCK || event >> CLASS_SHIFT == CLASS_LOCK ? event : 0;
}

void postgres_name_event(const struct system *system, const struct postgres_names *names,
                         const struct sleep_sighting *sighting, char name[LONGEST_WAIT_EVENT])
{
    struct remote remote = {system, sighting->sleep.pid, .tid = sighting->sleep.tid};
    bool is_light = sighting->wait_event >> CLASS_SHIFT == CLASS_LWLOCK;
    const struct exported_symbol *list = is_light ? &names->lwlock_names : &names->lock_names;
    uint64_t offset = (sighting->wait_event & UINT16_MAX) * sizeof(uint64_t);
    char text[LONGEST_NAME] = "";
    if (offset < list->size)
        remote_string(&remote, remote_word(&remote, list->address + offset), text, sizeof text);
    name[0] = '\0';
    if (*text)
        snprintf(name, LONGEST_WAIT_EVENT, "%s:%s", is_light ? "LWLock" : "Lock", text);
}
