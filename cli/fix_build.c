#include "cli/fix_build.h"

#include <errno.h>
#include <string.h>

#include "base/short_name.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/lab_console.h"
#include "report/json/proof.h"

enum {
    NAME_WIDTH = 80,
};

static void note_entry(const char *before, const struct proof_entry *entry, const char *after)
{
    struct buffer name = {0};
    console_note("%s%s%s: %s", before, name_shorten(&name, entry->name, NAME_WIDTH), after,
                 entry->words);
    buffer_free(&name);
}

static void sum_up(const struct proof_request *request, const struct proof *proof)
{
    VEC_EACH (entry, &proof->left)
        note_entry("left ", entry, " alone");
    VEC_EACH (entry, &proof->kept)
        note_entry("", entry, "");
    if (proof->patch.size)
        console_note("%.2f times as fast (%.2f to %.2f): from %.2f s to %.2f s, in %zu pairs of "
                     "runs%s",
                     proof->speedup.value, proof->speedup.low, proof->speedup.high, proof->before,
                     proof->after, proof->pairs, request->check ? "; the check passes" : "");
    else
        console_note("no patch: %s", proof->why_inconclusive ? proof->why_inconclusive
                                     : proof->left.count     ? "no edit was shown to help"
                                                             : "no contention was found");
}

static int print_proof(const struct proof *proof, bool as_json)
{
    struct error error;
    if (!as_json)
        fputs(buffer_text(&proof->patch), stdout);
    else if (!proof_json(stdout, proof, &error))
        return console_fail("%s", error.message);
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
        return console_fail("cannot write the patch: %s", strerror(errno));
    return proof->why_inconclusive ? EXIT_BLIND : EXIT_DONE;
}

int fix_by_building(const struct proof_request *request, bool as_json)
{
    struct lab lab;
    struct proof proof = {0};
    struct error error;
    console_note("%s will run many times, in copies of the source tree", request->program[0]);
    lab_console_note_input();
    bool ok = lab_open(&lab, lab_console(), lab_input_position(), &error) &&
              prove_edits(&lab, request, &proof, &error);
    int status = lab_console_close(&lab, ok ? NULL : &error);
    if (ok) {
        status = print_proof(&proof, as_json);
        sum_up(request, &proof);
    }
    proof_free(&proof);
    return status;
}
