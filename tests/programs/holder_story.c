/* A store whose sessions grow between two snapshots, while its names stay as they are. One helper
 * allocates the text of both. For a while a draft is larger than either, and one block is lost. */
#include <cairn.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline))

enum { NAMES = 500, TEXT_BYTES = 1008, DRAFT_BYTES = 8 << 20, LOST_BYTES = 70000 };

struct session {
    struct session *next;
    char *text;
};

struct store {
    struct session *sessions;
    char *names[NAMES];
};

struct store store;
char *volatile draft;

static KEEP char *make_text(void)
{
    return memset(malloc(TEXT_BYTES), 'x', TEXT_BYTES);
}

static KEEP void add_sessions(int count)
{
    while (count--) {
        struct session *session = malloc(sizeof *session);
        *session = (struct session){store.sessions, make_text()};
        store.sessions = session;
    }
}

static KEEP void add_names(void)
{
    for (int i = 0; i < NAMES; i++)
        store.names[i] = make_text();
}

static KEEP void write_draft(void)
{
    draft = calloc(1, DRAFT_BYTES);
    cairn_mark("drafted");
    free(draft);
    draft = NULL;
}

static KEEP void lose(void)
{
    draft = calloc(1, LOST_BYTES);
    draft = NULL;
}

int main(void)
{
    lose();
    add_names();
    add_sessions(1000);
    cairn_mark("round");
    cairn_snapshot("early");
    add_sessions(2000);
    cairn_mark("round");
    cairn_snapshot("late");
    write_draft();
    return 0;
}
