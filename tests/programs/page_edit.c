/* Two builds of one program: with AFTER defined, `prepare` has lost a call. Its two marks come
 * right after each other. */
#include <cairn.h>
#include <stdlib.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static void *volatile sink;

static KEEP void make_index(void)
{
    sink = malloc(30000);
}

static KEEP void make_table(void)
{
    sink = malloc(5000);
}

static KEEP void prepare(void)
{
#ifndef AFTER
    make_index();
#endif
    make_table();
    sink = malloc(100);
    sink = malloc(200);
}

int main(void)
{
    usleep(50000);
    cairn_mark("begin");
    prepare();
    cairn_mark("ready");
    usleep(50000);
    (void)make_index;
    return 0;
}
