// Each kind of root, and each way in which C programs link blocks, keeps its own number of bytes.
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { COUNT = 1000 };

struct node {
    struct node *next, *previous;
    char *text;
};

struct list {
    struct node *head, *tail;
};

typedef struct {
    size_t count;
    char *lines[];
} page;

struct job {
    long id;
    char *log;
};

struct node *chain;
struct list first_list, second_list;
page *document;
char *one_name, *another_name;
char *buffer, *cursor;
struct {
    double was_a_pointer;
    uintptr_t may_be_a_pointer;
} numbers;
struct job *current_job;
void **untyped_jobs;
static __thread char *volatile scratch;

static sem_t started;

static char *bytes(size_t size)
{
    return calloc(1, size);
}

static void append(struct list *list, size_t size)
{
    struct node *node = malloc(sizeof *node);
    *node = (struct node){NULL, list->tail, bytes(size)};
    *(list->tail ? &list->tail->next : &list->head) = node;
    list->tail = node;
}

__attribute__((noinline)) static void wait_with(struct job *borrowed)
{
    sem_post(&started);
    while (borrowed->id >= 0)
        pause();
}

__attribute__((noinline)) static void *work(void *unused)
{
    scratch = bytes(70000);
    struct job *own_job = malloc(sizeof *own_job);
    *own_job = (struct job){1, bytes(80000)};
    wait_with(own_job);
    free(own_job->log);
    free(own_job);
    return unused;
}

__attribute__((noinline)) static void remember(void)
{
    static char *volatile memo;
    memo = bytes(90000);
}

__attribute__((noinline)) static void build(int job_count)
{
    document = malloc(sizeof *document + COUNT * sizeof *document->lines);
    for (int i = 0; i < COUNT; i++) {
        struct node *node = malloc(sizeof *node);
        *node = (struct node){chain, NULL, bytes(100)};
        chain = node;
        append(&first_list, 200);
        append(&second_list, 300);
        document->lines[document->count = i] = bytes(400);
    }
    one_name = another_name = bytes(50000);
    buffer = bytes(60000);
    cursor = buffer + 100;
    memcpy(&numbers.was_a_pointer, &buffer, sizeof buffer);
    numbers.may_be_a_pointer = (uintptr_t)buffer;

    untyped_jobs = calloc(COUNT, sizeof *untyped_jobs);
    for (int i = 0; i < job_count; i++) {
        struct job *job = malloc(sizeof *job);
        *job = (struct job){i, bytes(500)};
        if (current_job)
            untyped_jobs[i - 1] = current_job;
        current_job = job;
    }
    char **mapped = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *mapped = bytes(40000);
}

static void leave(int number)
{
    exit(number != SIGUSR1);
}

int main(int argc, char **argv)
{
    (void)argv;
    build(COUNT + argc);
    remember();
    sem_init(&started, 0, 0);
    for (int i = 0; i < 2; i++) {
        pthread_create(&(pthread_t){0}, NULL, work, NULL);
        sem_wait(&started);
    }
    char *volatile last_words = bytes(30000);
    signal(SIGUSR1, leave);
    raise(SIGUSR1);
    return *last_words;
}
