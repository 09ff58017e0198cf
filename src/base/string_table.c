#include "base/string_table.h"

#include "base/memory.h"

#include <string.h>

static uint64_t hash_text(const char *text)
{
    size_t left = strlen(text);
    uint64_t hash = left, word;
    for (; left >= sizeof word; text += sizeof word, left -= sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = hash_mix(hash ^ word);
    }
    word = 0;
    memcpy(&word, text, left);
    return hash_mix(hash ^ word);
}

/* Different texts with one hash take consecutive keys. `key` is left at the text's, or a free one.
 */
static string_id find(const struct string_table *table, const char *text, uint64_t *key)
{
    string_id id;
    for (*key = hash_text(text); (id = (string_id)map_get(&table->ids_by_hash, *key)); ++*key)
        if (strcmp(table->texts.items[id], text) == 0)
            break;
    return id;
}

string_id string_table_find(const struct string_table *table, const char *text)
{
    return find(table, text, &(uint64_t){0});
}

string_id string_table_add(struct string_table *table, const char *text)
{
    if (!table->texts.count)
        VEC_PUSH(table->texts, xstrdup(""));
    uint64_t key;
    string_id id = find(table, text, &key);
    if (!id && *text) {
        id = (string_id)VEC_PUSH(table->texts, xstrdup(text));
        map_put(&table->ids_by_hash, key, id);
    }
    return id;
}

void string_table_free(struct string_table *table)
{
    VEC_EACH (text, table->texts)
        free(*text);
    VEC_FREE(table->texts);
    map_free(&table->ids_by_hash);
}
