/* Prints the commonest words of a made-up text. It has three faults for a profile to show:
 *
 *   peak       load_text holds the whole text, although one line at a time would do
 *   temporary  lower_case copies every word, only for the copy to be freed a moment later
 *   leaked     free_table forgets the spellings that add_word copied
 */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINES = 50000, WORDS_PER_LINE = 12, BUCKETS = 1 << 14, SHOWN = 5 };

/* Keeps the steps of this small program apart, as separate files would in a larger one. */
#define STEP __attribute__((noinline)) static

struct word {
    struct word *next;
    char *spelling;
    long count;
};

static void *must(void *block)
{
    if (!block)
        abort();
    return block;
}

/* Stands in for a file: gives the same lines on every run. */
static void read_line(char *line)
{
    static const char *const syllables[] = {"Ka", "lo", "mi", "ren", "to", "Su", "va", "ne",
                                            "or", "pi", "Da", "ush", "el", "go", "ba", "ith"};
    static unsigned state = 1;
    for (int word = 0; word < WORDS_PER_LINE; word++) {
        do {
            state = state * 1664525 + 1013904223;
            line = stpcpy(line, syllables[state >> 28]);
        } while (state >> 20 & 1 && state >> 21 & 3);
        line = stpcpy(line, " ");
    }
}

STEP char **load_text(void)
{
    char **lines = must(calloc(LINES, sizeof *lines));
    for (int i = 0; i < LINES; i++) {
        char line[1024];
        read_line(line);
        lines[i] = must(strdup(line));
    }
    return lines;
}

STEP char *lower_case(const char *text)
{
    char *copy = must(strdup(text));
    for (char *letter = copy; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return copy;
}

STEP void add_word(struct word **table, const char *spelling)
{
    unsigned hash = 0;
    for (const char *letter = spelling; *letter; letter++)
        hash = hash * 31 + (unsigned char)*letter;

    struct word **link = &table[hash % BUCKETS];
    while (*link && strcmp((*link)->spelling, spelling) != 0)
        link = &(*link)->next;
    if (!*link) {
        *link = must(calloc(1, sizeof **link));
        (*link)->spelling = must(strdup(spelling));
    }
    (*link)->count++;
}

STEP void count_words(struct word **table, char *line)
{
    for (char *word = strtok(line, " "); word; word = strtok(NULL, " ")) {
        char *spelling = lower_case(word);
        add_word(table, spelling);
        free(spelling);
    }
}

/* Prints the commonest word and takes it out of the running. */
STEP void print_commonest(struct word **table)
{
    struct word *best = NULL;
    for (int i = 0; i < BUCKETS; i++)
        for (struct word *word = table[i]; word; word = word->next)
            if (!best || word->count > best->count)
                best = word;
    if (best) {
        printf("%6ld %s\n", best->count, best->spelling);
        best->count = 0;
    }
}

STEP void free_table(struct word **table)
{
    for (int i = 0; i < BUCKETS; i++) {
        for (struct word *word = table[i], *next; word; word = next) {
            next = word->next;
            free(word);
        }
    }
    free(table);
}

int main(void)
{
    char **lines = load_text();
    struct word **table = must(calloc(BUCKETS, sizeof(struct word *)));
    for (int i = 0; i < LINES; i++)
        count_words(table, lines[i]);
    for (int i = 0; i < LINES; i++)
        free(lines[i]);
    free(lines);

    for (int i = 0; i < SHOWN; i++)
        print_commonest(table);
    free_table(table);
    return 0;
}
