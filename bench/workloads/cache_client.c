/* Puts a fixed load on a memcached that is about to start, checks its answers and shuts it down.
 * Requests go in batches, so that most of the work is the server's. Usage: cache_client SOCKET */
#include <err.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    CONNECTIONS = 8,
    BATCHES = 600,
    BATCH = 100,
    KEYS = 50000,
    MAX_VALUE_BYTES = 400,
    BUFFER_BYTES = BATCH * (MAX_VALUE_BYTES + 64),
    PATIENCE_MS = 30000,
};

static struct sockaddr_un address = {.sun_family = AF_UNIX};

/* -1 if nobody listens. */
static int try_connect(void)
{
    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    if (server < 0 || connect(server, (struct sockaddr *)&address, sizeof address) == 0)
        return server;
    close(server);
    return -1;
}

static int await_server(void)
{
    for (int waited = 0; waited < PATIENCE_MS; waited++) {
        int server = try_connect();
        if (server >= 0)
            return server;
        usleep(1000);
    }
    err(1, "cannot connect to %s", address.sun_path);
}

static void send_all(int server, const char *text, size_t size)
{
    if (send(server, text, size, MSG_NOSIGNAL) != (ssize_t)size)
        err(1, "cannot send");
}

/* One request in four stores a value. The last only marks the end of the answers. */
static size_t write_batch(char *text, uint64_t *random)
{
    char *at = text;
    for (int i = 0; i < BATCH; i++) {
        *random = *random * 6364136223846793005u + 1442695040888963407u;
        unsigned key = (unsigned)(*random >> 33) % KEYS, size = key % MAX_VALUE_BYTES;
        if (i % 4) {
            at += sprintf(at, "get key%u\r\n", key);
        } else {
            at += sprintf(at, "set key%u 0 0 %u\r\n", key, size);
            at = stpcpy((char *)memset(at, 'v', size) + size, "\r\n");
        }
    }
    return (size_t)(stpcpy(at, "mn\r\n") - text);
}

static void *load(void *seed)
{
    char text[BUFFER_BYTES];
    uint64_t random = (uintptr_t)seed;
    int server = await_server();
    for (int batch = 0; batch < BATCHES; batch++) {
        send_all(server, text, write_batch(text, &random));
        size_t size = 0;
        while (size < 4 || memcmp(text + size - 4, "MN\r\n", 4) != 0) {
            ssize_t more = read(server, text + size, sizeof text - size);
            if (more <= 0)
                errx(1, "the server stopped answering");
            size += (size_t)more;
        }
        if (strncmp(text, "STORED\r\n", 8) != 0)
            errx(1, "the server did not store a value");
    }
    close(server);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    snprintf(address.sun_path, sizeof address.sun_path, "%s", argv[1]);
    pthread_t threads[CONNECTIONS];
    for (uintptr_t i = 0; i < CONNECTIONS; i++)
        if (pthread_create(&threads[i], NULL, load, (void *)i))
            return 1;
    for (int i = 0; i < CONNECTIONS; i++)
        pthread_join(threads[i], NULL);

    send_all(await_server(), "shutdown\r\n", strlen("shutdown\r\n"));
    /* Its main thread would notice only at the next full second, unless someone connects. */
    for (int server; (server = try_connect()) >= 0; usleep(1000))
        close(server);
    return 0;
}
