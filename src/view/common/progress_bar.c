#include "view/common/progress.h"

#include <stdio.h>
#include <unistd.h>

enum { BAR_WIDTH = 20 };

void progress_bar_show(const char *task, size_t done, size_t total)
{
    if (!isatty(STDERR_FILENO))
        return;
    fputs("\r\033[K", stderr);
    if (!task)
        return;
    for (size_t i = 0; i < BAR_WIDTH; i++)
        fputs(i * total < done * BAR_WIDTH ? "█" : "░", stderr);
    fprintf(stderr, " %s, run %zu of %zu", task, done + 1, total);
}
