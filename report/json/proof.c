#include "report/json/proof.h"

#include "report/json/json_builder.h"

static void put_entry(struct json_builder *b, json_object *list, const struct proof_entry *entry,
                      const char *key)
{
    json_object *to = put_object(b, list, NULL);
    put_text(b, to, "name", entry->name);
    put_text(b, to, key, entry->words);
}

bool proof_json(FILE *out, const struct proof *proof, struct error *error)
{
    struct json_builder b = {0};
    json_object *root = json_object_new_object();
    if (!root)
        return FAIL_MEMORY(error);
    put_count(&b, root, "schema", 1);
    put_verbatim(&b, root, "patch", buffer_text(&proof->patch));
    if (proof->patch.size) {
        json_object *speedup = put_object(&b, root, "speedup");
        put_real(&b, speedup, "wall", proof->speedup.value);
        put_real(&b, speedup, "low", proof->speedup.low);
        put_real(&b, speedup, "high", proof->speedup.high);
        put_real(&b, speedup, "seconds_before", proof->before);
        put_real(&b, speedup, "seconds_after", proof->after);
        put_count(&b, speedup, "pairs", proof->pairs);
    } else {
        put_null(&b, root, "speedup");
    }
    json_object *list = put_array(&b, root, "fixed");
    VEC_EACH (entry, &proof->kept)
        put_entry(&b, list, entry, "advice");
    list = put_array(&b, root, "left");
    VEC_EACH (entry, &proof->left)
        put_entry(&b, list, entry, "why");
    put_text(&b, root, "why_inconclusive", proof->why_inconclusive);
    return json_print_and_free(out, &b, root, error);
}
