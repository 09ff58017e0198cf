/* Usage: symbol_lookup FILE BUILD_ID
 * Prints "open", then answers each hexadecimal address on stdin with one line: the name, linkage
 * name, file and line of every frame, each followed by a tab. */
#include "symbol/symbol_file.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    /* As on a worker thread. */
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    struct error error;
    struct symbol_file *file = symbol_file_open(argv[1], argv[2], &error);
    if (!file) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    setlinebuf(stdout);
    puts("open");
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        const struct symbol_frame *frames;
        size_t count = symbol_file_resolve(file, strtoull(line, NULL, 16), &frames);
        for (size_t i = 0; i < count; i++)
            printf("%s\t%s\t%s\t%u\t", frames[i].name, frames[i].linkage_name, frames[i].file,
                   frames[i].line);
        putchar('\n');
    }
    symbol_file_close(file);
    return 0;
}
