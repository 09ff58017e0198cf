#include "gperftools/recorder/serve.h"

#include "base/memory.h"
#include "base/text.h"
#include "gperftools/recorder/cpu_run.h"
#include "gperftools/recorder/files.h"
#include "gperftools/recorder/heap_run.h"
#include "os/output_file.h"
#include "record/session/resources.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define LONGEST_SLEEP_NS 60000000000u

struct server {
    struct target target;
    struct capture perf, agent;
    struct cpu_run cpu;
    struct heap_run heap;
};

static struct mailbox *open_mailbox(void)
{
    struct stat file;
    if (fstat(MAILBOX_DESCRIPTOR, &file) != 0 || file.st_size != sizeof(struct mailbox))
        return NULL;
    struct mailbox *mailbox =
        mmap(NULL, sizeof *mailbox, PROT_READ | PROT_WRITE, MAP_SHARED, MAILBOX_DESCRIPTOR, 0);
    close(MAILBOX_DESCRIPTOR);
    if (mailbox == MAP_FAILED ||
        strncmp(mailbox->version, CAIRN_VERSION, sizeof mailbox->version) != 0)
        return NULL;
    wire_hold_for_good(&mailbox->recorder_alive);
    mailbox->is_served = true;
    return mailbox;
}

static bool names_descriptor(const char *path)
{
    static const char *const starts[] = {"/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(path, starts[i]))
            return true;
    return false;
}

static bool start(struct server *server, const struct mail_request *request,
                  struct mail_answer *answer, struct error *error)
{
    bool is_cpu = request->kind == MAIL_START_CPU;
    if (is_cpu ? server->cpu.capture : server->heap.capture)
        return FAIL(error, "that profile is running already");
    if (!server->target.is_watched)
        return FAIL(error, "the recorder cannot start a thread; raise `ulimit -u` and `ulimit -v`");
    if (*request->path != '/')
        return FAIL(error, "the profile's path is too long, or the current folder is gone");
    if (names_descriptor(request->path))
        return FAIL(error,
                    "cannot write %s: the recorder has none of the program's descriptors; name a "
                    "file or a FIFO",
                    request->path);
    if (!request->hz || request->hz > MAIL_MAX_HZ)
        return FAIL(error, "the rate of samples is out of range");
    if (!target_is_same_user(&server->target))
        return FAIL(error,
                    "cannot start %s: the program has changed its user since its other profile "
                    "began; stop that one first",
                    request->path);
    if (!(is_cpu ? cpu_run_start(&server->cpu, &server->perf, &server->agent, request, error)
                 : heap_run_start(&server->heap, &server->agent, request, error)))
        return false;
    answer->needs_agent = !is_cpu || server->cpu.capture == &server->agent;
    answer->ticket = server->agent.session.channel.ticket;
    return true;
}

static bool serve_cpu(struct cpu_run *run, enum mail_kind kind, struct mail_answer *answer,
                      struct error *error)
{
    if (kind == MAIL_COUNT_SAMPLES) {
        answer->count = cpu_run_count_samples(run);
        return true;
    }
    if (kind == MAIL_FLUSH_CPU)
        return cpu_run_flush(run, answer, error);
    bool succeeded = true;
    if (kind == MAIL_ABANDON_CPU)
        files_remove(run->path);
    else
        succeeded = cpu_run_save(
            run, kind == MAIL_STOP_CPU ? PROFILE_ENDING_RUNNING : PROFILE_ENDING_UNKNOWN, answer,
            error);
    cpu_run_end(run);
    return succeeded;
}

static bool serve(struct server *server, const struct mail_request *request,
                  struct mail_answer *answer, struct error *error)
{
    enum mail_kind kind = request->kind;
    if (kind == MAIL_START_CPU || kind == MAIL_START_HEAP)
        return start(server, request, answer, error);
    if (kind < MAIL_START_HEAP && server->cpu.capture)
        return serve_cpu(&server->cpu, kind, answer, error);
    if (kind == MAIL_DUMP_HEAP && server->heap.capture)
        return heap_run_dump(&server->heap, answer, error);
    if (kind == MAIL_READ_HEAP && server->heap.capture)
        return heap_run_read(&server->heap, request->offset, answer, error);
    if (kind == MAIL_FINISH_HEAP && server->heap.capture && !server->cpu.capture)
        return heap_run_finish(&server->heap, answer, error);
    if (kind != MAIL_STOP_HEAP || !server->heap.capture)
        return FAIL(error, "the recorder was asked for a profile that is not running");
    return heap_run_stop(&server->heap, error);
}

static void answer_request(struct server *server)
{
    struct mailbox *mailbox = server->target.mailbox;
    struct mail_request request = mailbox->request;
    request.path[sizeof request.path - 1] = '\0';
    struct error error = {0};
    mailbox->answer.has_failed = !serve(server, &request, &mailbox->answer, &error);
    if (*error.message)
        memcpy(mailbox->answer.text, error.message, sizeof error.message);
    mailbox->is_asking = false;
    futex_wake(&mailbox->is_asking);
}

/* The files come first without the names that would have to be waited for, in case this process is
 * killed next or has no leases. Nobody is left to tell of a failure. */
static void save_after_death(struct server *server)
{
    struct mail_answer unread;
    struct error ignored = {0};
    if (server->cpu.checkpoint_ns)
        cpu_run_checkpoint(&server->cpu);
    if (server->cpu.capture)
        serve_cpu(&server->cpu, MAIL_FINISH_CPU, &unread, &ignored);
    if (server->heap.capture)
        heap_run_finish(&server->heap, &unread, &ignored);
}

static uint64_t sooner(uint64_t sleep_ns, uint64_t due_ns)
{
    uint64_t now = monotonic_ns(), left = due_ns > now ? due_ns - now : 0;
    return due_ns && left < sleep_ns ? left : sleep_ns;
}

/* Returns whether there is anything left to record. */
static bool serve_once(struct server *server)
{
    struct mailbox *mailbox = server->target.mailbox;
    uint32_t bell = mailbox->bell;
    if (target_has_ended(&server->target)) {
        save_after_death(server);
        return false;
    }
    if (mailbox->is_asking) {
        answer_request(server);
        if (!server->cpu.capture && !server->heap.capture)
            return false;
        capture_admit(&server->agent);
        if (server->cpu.capture != &server->perf)
            capture_close(&server->perf);
        if (server->cpu.capture != &server->agent && !server->heap.capture)
            capture_close(&server->agent);
    }
    uint64_t cpu_due_ns = server->cpu.capture ? cpu_run_catch_up(&server->cpu) : 0;
    if (server->heap.capture)
        heap_run_catch_up(&server->heap);
    futex_wait(&mailbox->bell, bell,
               sooner(sooner(LONGEST_SLEEP_NS, cpu_due_ns), server->heap.due_ns));
    return true;
}

/* Every signal is blocked, as the library left them, and stays so: one that is sent to all of a
 * service's processes must leave this one to save the profile. */
int dropin_serve(void)
{
    output_file_option = "";
    struct mailbox *mailbox = open_mailbox();
    if (!mailbox) {
        fputs("cairn: " MAILBOX_ARGUMENT " is only for the libprofiler.so of this build\n", stderr);
        return EXIT_FAILURE;
    }
    resources_prepare();
    static struct server server;
    target_watch(&server.target, mailbox);
    server.perf.target = server.agent.target = &server.target;
    heap_run_init(&server.heap);
    while (serve_once(&server))
        ;
    _exit(EXIT_SUCCESS); /* with threads that may still be reading symbols */
}
