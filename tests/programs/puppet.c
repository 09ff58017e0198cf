/* Does what its arguments say, one step after another.
 *
 *   hold BYTES    allocate a block for good
 *   churn COUNT   allocate and free that many blocks of 24 bytes
 *   say           print the pids of this process and its parent
 *   wait          read a line
 *   catch         from now on print the number of each signal that does not stop or continue it
 *   scribble WHAT BYTE   fill Cairn's "ring" or "control" block, or "all"; -1 is random junk
 *   fork, vfork, spawn, system, popen, exec STEPS   have another image do them, and wait for it
 *   detach STEPS  fork, leave the session and do not wait
 *   close FD, clearenv, nobody, exit STATUS, _exit STATUS, abort, crash, kill */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_WORDS = 32, NOBODY = 65534, CONTROL_BYTES = 64 << 10 };

static char *self;
static void *volatile block;

static void perform(char **steps);

__attribute__((noinline)) static void marked_site(size_t size)
{
    block = malloc(size);
}

static void require(bool condition)
{
    if (!condition) {
        perror("puppet");
        _exit(99);
    }
}

static void print_signal(int number)
{
    int saved = errno;
    char line[] = {(char)('0' + number / 10), (char)('0' + number % 10), '\n'};
    require(write(STDOUT_FILENO, line, sizeof line) == sizeof line);
    errno = saved;
}

static void catch_signals(void)
{
    const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGWINCH, SIGRTMIN, SIGRTMAX};
    struct sigaction action = {.sa_handler = print_signal, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaction(numbers[i], &action, NULL);
}

static void scribble(const char *what, int byte)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    unsigned long start, end, offset, seed = 1;
    bool found = false;
    for (char line[512]; fgets(line, sizeof line, maps);) {
        if (!strstr(line, "/memfd:cairn-") ||
            sscanf(line, "%lx-%lx %*s %lx", &start, &end, &offset) != 3)
            continue;
        for (; start < end; start++, offset++) {
            if (strcmp(what, offset < CONTROL_BYTES ? "ring" : "control") == 0)
                continue;
            seed = seed * 6364136223846793005u + 1;
            *(volatile char *)start = (char)(byte < 0 ? (int)(seed >> 56) : byte);
            found = true;
        }
    }
    require(found);
    fclose(maps);
}

static void run_by_shell(const char *way, const char *steps)
{
    char command[4096];
    snprintf(command, sizeof command, "exec '%s' %s", self, steps);
    if (strcmp(way, "system") == 0) {
        require(system(command) == 0);
    } else {
        FILE *child = popen(command, "w");
        require(child && pclose(child) == 0);
    }
}

static void run_directly(const char *way, char *steps)
{
    char *words[MAX_WORDS] = {self};
    for (size_t i = 1; steps && i < MAX_WORDS - 1; i++)
        words[i] = strsep(&steps, " ");
    bool detaches = strcmp(way, "detach") == 0;
    pid_t child = 0;
    if (strcmp(way, "spawn") == 0) {
        require(posix_spawn(&child, self, NULL, NULL, words, environ) == 0);
    } else if (strcmp(way, "fork") == 0 || detaches) {
        if (!(child = fork())) {
            require(!detaches || setsid() > 0);
            perform(words + 1);
            exit(0);
        }
    } else if (strcmp(way, "exec") == 0 || !(child = vfork())) {
        execv(self, words);
        _exit(99);
    }
    require(detaches || waitpid(child, NULL, 0) == child);
}

#define IS(name) (strcmp(step, name) == 0)

static void perform(char **steps)
{
    for (const char *step; (step = *steps++);) {
        if (IS("hold")) {
            marked_site(atol(*steps++));
        } else if (IS("churn")) {
            for (long count = atol(*steps++); count--; free(block))
                marked_site(24);
        } else if (IS("say")) {
            char line[32];
            int length = snprintf(line, sizeof line, "%d %d\n", getpid(), getppid());
            require(write(STDOUT_FILENO, line, length) == length);
        } else if (IS("wait")) {
            for (char byte; read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n';)
                ;
        } else if (IS("catch")) {
            catch_signals();
        } else if (IS("scribble")) {
            scribble(steps[0], atoi(steps[1]));
            steps += 2;
        } else if (IS("system") || IS("popen")) {
            run_by_shell(step, *steps++);
        } else if (IS("close")) {
            close(atoi(*steps++));
        } else if (IS("clearenv")) {
            clearenv();
        } else if (IS("nobody")) {
            require(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
        } else if (IS("exit") || IS("_exit")) {
            (IS("exit") ? exit : _exit)(atoi(*steps));
        } else if (IS("abort")) {
            abort();
        } else if (IS("crash")) {
            block = (void *)8;
            *(volatile char *)block = 0;
        } else if (IS("kill")) {
            raise(SIGKILL);
        } else {
            run_directly(step, *steps++);
        }
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    self = argv[0];
    perform(argv + 1);
    return 0;
}
