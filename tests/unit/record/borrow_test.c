#include "unit.h"

#include "os/abstract_socket.h"
#include "os/descriptor_message.h"
#include "record/attach/borrow.h"
#include "record/attach/safe_point.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SECRET = 4711 };

static pid_t start_sleeper(void)
{
    pid_t child = fork();
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execlp("sleep", "sleep", "1000", NULL);
        _exit(1);
    }
    struct thread_call call;
    while (!thread_read_call((struct thread_id){child, child}, &call) || !call_is_idle_wait(&call))
        usleep(1000);
    return child;
}

/* Offers a borrowed thread a file that is no library. Returns whether it tried to load it. */
static bool tries_to_load(uint64_t secret)
{
    pid_t child = start_sleeper();
    struct error error;
    struct loaded_code code;
    assert_int_equal(loaded_code_read(child, child, &code, &error), CODE_READY);
    assert_true(code.spare.end - code.spare.start >= borrow_code_bytes());
    struct borrowed_call call = {.secret = SECRET};
    call.address_length = ticket_address(&(struct wire_ticket){.name = child}, &call.address);
    int listener = abstract_socket_listen(&call.address, call.address_length, 0, &error);
    assert_true(listener >= 0);
    struct held_thread thread;
    assert_int_equal(thread_hold((struct thread_id){child, child}, &thread), HOLD_DONE);
    assert_true(borrow_thread(&thread, &code, &call, &(struct borrowed_thread){0}));
    thread_release(&thread);

    poll(&(struct pollfd){listener, POLLIN, 0}, 1, -1);
    int client = accept(listener, NULL, NULL), file = open("/dev/null", O_RDONLY);
    descriptor_message_send(client, &secret, sizeof secret, file);
    char complaint[256];
    bool has_tried = recv(client, complaint, sizeof complaint, 0) > 0;

    int status;
    kill(child, SIGTERM);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, SIGTERM);
    close(file);
    close(client);
    close(listener);
    loaded_code_free(&code);
    return has_tried;
}

TEST(only_the_callers_file_is_loaded)
{
    assert_true(tries_to_load(SECRET));
    assert_false(tries_to_load(SECRET + 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_the_callers_file_is_loaded)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
