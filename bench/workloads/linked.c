/* Builds a heap of one shape, prints its pid, and waits for the end of its input.
 * Usage: linked list|shuffled|doubly|table|pages BLOCKS */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct node {
    struct node *next, *previous;
    long key;
};

struct node *head, *tail, **buckets;
char **pages;

static uint64_t random_below(uint64_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 33) % limit;
}

static void make_list(long count, int is_shuffled, int is_doubly_linked)
{
    struct node **nodes = malloc(count * sizeof(struct node *));
    for (long i = 0; i < count; i++) {
        long place = is_shuffled ? (long)random_below(i + 1) : i;
        nodes[i] = place < i ? nodes[place] : NULL;
        nodes[place] = malloc(sizeof **nodes);
    }
    for (long i = 0; i < count; i++)
        *nodes[i] = (struct node){i + 1 < count ? nodes[i + 1] : NULL,
                                  is_doubly_linked && i ? nodes[i - 1] : NULL, i};
    head = nodes[0];
    tail = is_doubly_linked ? nodes[count - 1] : NULL;
    free((void *)nodes);
}

static void make_table(long count)
{
    buckets = calloc(count, sizeof(struct node *));
    for (long i = 0; i < count; i++) {
        struct node **bucket = &buckets[random_below(count)], *node = malloc(sizeof *node);
        *node = (struct node){*bucket, NULL, i};
        *bucket = node;
    }
}

static void make_pages(long count)
{
    pages = malloc(count * sizeof *pages);
    for (long i = 0; i < count; i++)
        pages[i] = memset(malloc(4096), 1, 4096);
}

int main(int argc, char **argv)
{
    long count = argc == 3 ? atol(argv[2]) : 0;
    if (count < 1)
        return 2;
    if (strcmp(argv[1], "table") == 0)
        make_table(count);
    else if (strcmp(argv[1], "pages") == 0)
        make_pages(count);
    else
        make_list(count, strcmp(argv[1], "shuffled") == 0, strcmp(argv[1], "doubly") == 0);
    printf("%d\n", getpid());
    fflush(stdout);
    while (getchar() != EOF)
        ;
    _exit(0);
}
