/* Forks two children that write titles over their arguments, as servers do. It needs a long
 * argument, for room. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile sink;

int main(int argc, char **argv)
{
    static const char *const titles[] = {"server: writer", "server: reader "};
    for (size_t i = 0; i < 2; i++) {
        if (fork() == 0) {
            size_t room = (size_t)(strchr(argv[argc - 1], '\0') - argv[0]);
            strncpy(argv[0], titles[i], room);
            sink = malloc(1000 * (i + 1));
            return 0;
        }
        wait(NULL);
    }
}
