/* Namesakes each take the word of their command line that tells most. Those that then still read
 * alike take another. */
#include "profile/aliases/aliases.h"

#include "base/memory.h"
#include "base/order.h"
#include "base/text.h"

#include <fnmatch.h>

enum {
    MAX_WORDS = 3,     /* in a label */
    MAX_IMAGES = 4096, /* that get one */
    MAX_COMMAND_BYTES = 4096,
};

struct image {
    struct profile_process *process;
    string_id label; /* so far; the words are the labeller's too */
    VEC(string_id) words;
};

struct labeller {
    struct string_table texts;
    VEC(struct image) images;
};

static bool matches_any(const char *word, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, word, 0) != 0)
        patterns++;
    return *patterns;
}

/* What compilers and mktemp make up differs for every process, and tells nothing. */
static bool is_random_name(const char *word)
{
    static const char *const patterns[] = {"*/cc??????.[so]",
                                           "*/cc??????.res",
                                           "*/cc??????.ltrans*",
                                           "*/cc??????",
                                           "*/tmp.??????????*",
                                           "*/rustc?????[[:alnum:]]/*",
                                           NULL};
    return matches_any(word, patterns);
}

/* Higher for what people know a job by: its source file, or else another operand. */
static int rate_word(const char *word)
{
    static const char *const sources[] = {"*.[cCsSfFm]", "*.c[cu]", "*.cpp", "*.cxx", "*.f9[05]",
                                          "*.rs",        "*.go",    "*.py",  "*.js",  "*.sh",
                                          "*.java",      "*.pl",    "*.rb",  NULL};
    if (*word == '-')
        return 0;
    return matches_any(word, sources) ? 2 : 1;
}

static void split_command(struct labeller *labeller, struct image *image, const char *command)
{
    char *copy = check_allocation(strndup(command, MAX_COMMAND_BYTES)), *rest = NULL;
    strtok_r(copy, " \t\n", &rest); /* the program */
    for (char *word; (word = strtok_r(NULL, " \t\n", &rest));)
        VEC_PUSH(image->words, string_table_add(&labeller->texts, word));
    free(copy);
}

/* By word, and by the last part of each that is a path, how many of some images have it. */
struct word_counts {
    struct map words, tails;
};

static const char *tail_of(const char *word)
{
    return *word != '-' && *basename(word) ? basename(word) : word;
}

static void count_once(struct map *counts, struct map *seen, uint64_t key)
{
    if (map_get(seen, key))
        return;
    map_put(seen, key, true);
    map_put(counts, key, map_get(counts, key) + 1);
}

static struct word_counts count_words(struct labeller *labeller, const struct image *images,
                                      size_t count)
{
    struct word_counts counts = {0};
    for (const struct image *image = images; image < images + count; image++) {
        struct word_counts seen = {0};
        VEC_EACH (word, image->words) {
            const char *tail = tail_of(string_table_get(&labeller->texts, *word));
            count_once(&counts.words, &seen.words, *word);
            count_once(&counts.tails, &seen.tails, string_table_add(&labeller->texts, tail));
        }
        map_free(&seen.words);
        map_free(&seen.tails);
    }
    return counts;
}

/* The index of the best word that some of the `count` images lack; or SIZE_MAX. */
static size_t choose_word(const struct labeller *labeller, const struct image *image,
                          const struct word_counts *counts, size_t count)
{
    size_t best = SIZE_MAX, best_sharers = 0;
    int best_rate = -1;
    for (size_t i = 0; i < image->words.count; i++) {
        size_t sharers = map_get(&counts->words, image->words.items[i]);
        const char *word = string_table_get(&labeller->texts, image->words.items[i]);
        if (sharers == count || is_random_name(word))
            continue;
        int rate = rate_word(word);
        if (rate > best_rate || (rate == best_rate && sharers < best_sharers)) {
            best = i;
            best_rate = rate;
            best_sharers = sharers;
        }
    }
    return best;
}

/* A path keeps its folders only where they matter, and a number comes with its option. */
static void add_word(struct labeller *labeller, struct image *image, size_t index,
                     const struct word_counts *counts)
{
    struct string_table *texts = &labeller->texts;
    string_id id = image->words.items[index];
    const char *word = string_table_get(texts, id), *tail = tail_of(word);
    const char *before = index ? string_table_get(texts, image->words.items[index - 1]) : "";
    bool is_value = *before == '-' && !strchr(before, '=') && !word[strspn(word, "0123456789")];
    bool is_tail_enough =
        map_get(&counts->tails, string_table_find(texts, tail)) == map_get(&counts->words, id);
    char *label =
        xasprintf("%s %s%s%s", string_table_get(texts, image->label), is_value ? before : "",
                  is_value ? " " : "", is_tail_enough ? tail : word);
    image->label = string_table_add(texts, label);
    free(label);
}

static void tell_apart(struct labeller *labeller, struct image *images, size_t count)
{
    struct word_counts counts = count_words(labeller, images, count);
    for (struct image *image = images; image < images + count; image++) {
        size_t index = choose_word(labeller, image, &counts, count);
        if (index != SIZE_MAX)
            add_word(labeller, image, index, &counts);
    }
    map_free(&counts.words);
    map_free(&counts.tails);
}

static int compare_labels(const void *left, const void *right)
{
    const struct image *a = left, *b = right;
    return ORDER(a->label, b->label);
}

static void add_words(struct labeller *labeller)
{
    VEC_SORT(labeller->images, compare_labels);
    struct image *images = labeller->images.items;
    for (size_t first = 0, end; first < labeller->images.count; first = end) {
        for (end = first + 1;
             end < labeller->images.count && images[end].label == images[first].label;)
            end++;
        if (end > first + 1)
            tell_apart(labeller, images + first, end - first);
    }
}

/* A process that was met while it ran has its title for a command. */
static string_id find_title(const struct profile *profile, const struct profile_process *process)
{
    const char *name = profile_text(profile, process->name);
    const char *command = profile_text(profile, process->command);
    bool is_title = *name && text_starts_with(command, name) && command[strlen(name)] == ':';
    return process->title ? process->title : is_title ? process->command : 0;
}

void profile_label_processes(struct profile *profile)
{
    struct labeller labeller = {0};
    VEC_EACH (process, profile->processes) {
        process->alias = find_title(profile, process);
        if (process->alias || process->count > 1 || labeller.images.count == MAX_IMAGES)
            continue;
        struct image image = {.process = process};
        image.label = string_table_add(&labeller.texts, profile_text(profile, process->name));
        split_command(&labeller, &image, profile_text(profile, process->command));
        VEC_PUSH(labeller.images, image);
    }
    for (int i = 0; i < MAX_WORDS; i++)
        add_words(&labeller);
    VEC_EACH (image, labeller.images) {
        string_id label =
            string_table_add(&profile->strings, string_table_get(&labeller.texts, image->label));
        image->process->alias = label == image->process->name ? 0 : label;
        VEC_FREE(image->words);
    }
    VEC_FREE(labeller.images);
    string_table_free(&labeller.texts);
}
