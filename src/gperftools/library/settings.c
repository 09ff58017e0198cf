#include "gperftools/library/settings.h"

#include "agent/loader/loaded.h"
#include "agent/loader/next.h"
#include "base/text.h"
#include "gperftools/library/message.h"
#include "wire/environment.h"

#include <sys/auxv.h>

enum { DEFAULT_HZ = 100 };

struct settings settings;

/* A set-uid program's environment is its caller's, and must not steer what it writes. */
static char *const *trusted_environment(void)
{
    static char *const none[] = {NULL};
    return environ && !getauxval(AT_SECURE) ? environ : none;
}

static const char *get(const char *name)
{
    return environment_get(trusted_environment(), name);
}

static bool get_flag(const char *name, bool otherwise)
{
    const char *value = get(name);
    return value ? memchr("tTyY1", *value, sizeof "tTyY1") != NULL : otherwise;
}

static uint64_t get_number(const char *name, uint64_t otherwise)
{
    const char *value = get(name);
    uint64_t number;
    if (value && text_parse_number(value, &number))
        return number;
    if (value && *value)
        SAY("cairn: ", name, "=", value, " is not a whole number; using ",
            digits_of(otherwise, 0).text);
    return otherwise;
}

/* gperftools up to 2.10 tells children by setting the top bit of the name's first byte. */
static bool has_child_mark(const unsigned char *name)
{
    bool starts_utf8 = name[0] >= 0xc2 && (name[1] & 0xc0) == 0x80;
    return name[0] & 0x80 && !starts_utf8;
}

static void read_output(struct output_setting *output)
{
    const char *name = get(output->variable);
    if (!name || !*name)
        return;
    output->signal = get(output->signal_variable);
    output->adds_pid = get_flag(output->pid_variable, false);

    /* The processes of a cluster's job share a folder. */
    const char *label = ".rank-", *number = get("PMIX_RANK");
    if (!number && get("SLURM_JOB_ID")) {
        label = ".slurmid-";
        number = get("SLURM_PROCID");
        output->adds_pid |= !number;
    } else if (!number && get("OMPI_HOME")) {
        output->adds_pid = true;
    } else if (!number) {
        number = get("PMI_RANK");
    }
    JOIN(output->name, name, number ? label : "", number ? number : "");
    if (has_child_mark((const unsigned char *)name)) {
        output->name[0] &= 0x7f;
        output->adds_pid = true;
    }
}

bool path_make_absolute(char out[PATH_MAX], const char *path)
{
    long length = *path == '/' ? 1 : SYSTEM_CALL(SYS_getcwd, out, PATH_MAX);
    return length > 0 &&
           text_join(out + length - 1, PATH_MAX - (size_t)length + 1,
                     (const char *const[]){length > 2 ? "/" : "", path, NULL}) &&
           *out == '/';
}

/* Only what finds symbols: the program's LD_PRELOAD and the like are not for the recorder. They are
 * copied, since another thread may be changing the environment by the time of a start. */
static void choose_recorder_environment(void)
{
    static const char *const starts[] = {"HOME=", "XDG_CACHE_HOME=", "DEBUGINFOD_"};
    static char copies[4 * PATH_MAX];
    size_t count = 0, used = 0;
    for (char *const *entry = trusted_environment(); *entry; entry++) {
        for (size_t i = 0; i < COUNT_OF(starts) && count < MAX_RECORDER_VARIABLES; i++) {
            if (text_starts_with(*entry, starts[i]) && strlen(*entry) < sizeof copies - used) {
                settings.recorder_environment[count++] = copies + used;
                used = (size_t)(stpcpy(copies + used, *entry) + 1 - copies);
            }
        }
    }
}

void settings_read(void)
{
    if (settings.hz)
        return;
    message_prepare();
    path_make_absolute(settings.library, agent_module->l_name);
    const char *ticket = get(TICKET_VARIABLE);
    settings.is_under_record = ticket && *ticket;
    settings.cpu = (struct output_setting){"CPUPROFILE", "CPUPROFILE_USE_PID", "CPUPROFILESIGNAL",
                                           "cpu", .start_function = "ProfilerStart"};
    settings.heap =
        (struct output_setting){"HEAPPROFILE", "HEAPPROFILE_USE_PID", "HEAPPROFILESIGNAL", "heap",
                                .start_function = "HeapProfilerStart"};
    read_output(&settings.cpu);
    read_output(&settings.heap);
    choose_recorder_environment();
    settings.intervals = (struct mail_intervals){
        get_number("HEAP_PROFILE_ALLOCATION_INTERVAL", 1 << 30),
        get_number("HEAP_PROFILE_DEALLOCATION_INTERVAL", 0),
        get_number("HEAP_PROFILE_INUSE_INTERVAL", 100 << 20),
        get_number("HEAP_PROFILE_TIME_INTERVAL", 0),
    };
    settings.removes_old_dumps = get_flag("HEAP_PROFILE_CLEANUP", true);
    if (get("CPUPROFILE_REALTIME"))
        settings.notes |= 1u << MAIL_NOTE_REAL_TIME;
    if (get_flag("HEAP_PROFILE_MMAP", false) || get_flag("HEAP_PROFILE_ONLY_MMAP", false))
        settings.notes |= 1u << MAIL_NOTE_MMAP;
    uint64_t hz = get_number("CPUPROFILE_FREQUENCY", DEFAULT_HZ);
    settings.hz = !hz ? DEFAULT_HZ : hz > MAIL_MAX_HZ ? MAIL_MAX_HZ : (uint32_t)hz;
}

void settings_mark_for_children(const struct output_setting *output)
{
    /* A shell defines a setenv of its own, which is not ready yet. */
    __typeof__(setenv) *set = loaded_function_address(libc_module, "setenv");
    set(output->pid_variable, "1", true);
}
