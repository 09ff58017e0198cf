/* Files that people may take for a profile that Cairn reads, and what they can do with each. */
#include "format/import/parsers.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>

struct other_format {
    struct bytes start; /* of the file; for text, after any spaces */
    const char *phrase; /* that its first few kilobytes hold as well; or NULL */
    const char *name, *advice;
};

#define START(text)                               \
    {                                             \
        (const uint8_t *)(text), sizeof(text) - 1 \
    }
#define RECORD "profile the program with 'cairn record'"
#define PIPE(command) "read it as in '" command " FILE | cairn report /dev/stdin'"
#define UNPACK "unpack it, and name the profile that it holds"
#define ORIGINAL "name the file that it was made from"

static const struct other_format binary_formats[] = {
    {START("PERFILE2"), NULL, "perf's own data", PIPE("perf script -i")},
    {START("gmon\1\0"), NULL, "gprof's data", "read it with gprof, or " RECORD},
    {START("FLR\0"), NULL, "a Java Flight Recorder file",
     "turn it into folded stacks or a pprof profile with async-profiler's jfrconv"},
    {START("JAVA PROFILE 1.0"), NULL, "a Java heap dump", "open it in VisualVM or Eclipse MAT"},
    {START("memray\0"), NULL, "a Memray capture", "read it with memray"},
    {START("go 1."), " trace", "a Go execution trace",
     "get a pprof profile from it with 'go tool trace -pprof'"},
    {START("Ftrace!\0"), NULL, "uftrace's data",
     "turn its folder into folded stacks with 'uftrace dump --flame-graph'"},
    {START("\x17\x08\x44tracing"), NULL, "trace-cmd's data", "read it with 'trace-cmd report'"},
    {START("DTiJ\1\0"), NULL, "a jitdump, which has only names for generated code", RECORD},
    {START("\x81rforpl\xff"), NULL, "LLVM's counts for optimisation or coverage",
     "read it with llvm-profdata"},
    {START("\xfflprofi\x81"), NULL, "LLVM's counts for optimisation or coverage",
     "read it with llvm-profdata"},
    {START("adcg"), "*", "GCC's counts for optimisation or coverage", "read it with gcov"},
    {START("SQLite format 3\0"), NULL, "an SQLite database", "read it with the tool that made it"},
    {START("\xfd"
           "7zXZ\0"),
     NULL, "compressed with xz", PIPE("xzcat")},
    {START("BZh"), "1AY&SY", "compressed with bzip2", PIPE("bzcat")},
    {START("\x04\x22\x4d\x18"), NULL, "compressed with LZ4", PIPE("lz4cat")},
    {START("PK\3\4"), NULL, "a zip archive", UNPACK},
    {START("7z\xbc\xaf"), NULL, "a 7z archive", UNPACK},
};

static const struct other_format text_formats[] = {
    {START("{"), "\"dhatFileVersion\"", "DHAT's output", "open it in dh_view.html, or " RECORD},
    {START("{"), "speedscope.app/file-format", "a speedscope file",
     "open it in speedscope, or have the profiler write folded stacks"},
    {START("{"), "\"node_fields\"", "a V8 heap snapshot", "open it in Chrome's DevTools"},
    {START("{"), "\"callFrame\"", "a V8 profile", "open it in Chrome's DevTools"},
    {START("{"), "\"traceEvents\"", "a Chrome trace", "open it in Perfetto"},
    {START("{"), "\"preprocessedProfileVersion\"", "a profile of samply or Firefox",
     "open it in the Firefox Profiler"},
    {START("<"), "<valgrindoutput>", "Valgrind's XML report",
     "run Valgrind with --xtree-leak=yes, and name the .kcg file"},
    {START("<"), "<svg", "a picture, such as a flame graph", ORIGINAL},
    {START("<!"), "<html", "a web page", "open it in a browser"},
    {START("<html"), NULL, "a web page", "open it in a browser"},
    {START("=="), "ERROR: LeakSanitizer", "LeakSanitizer's report", RECORD},
    {START("=="), "Using Valgrind-", "Valgrind's log",
     "name the file that its tool wrote, such as massif.out.PID"},
    {START("-----"), "\nMassif arguments:", "the report of ms_print", ORIGINAL},
    {START("-----"), "\nProfile data file", "the report of callgrind_annotate", ORIGINAL},
    {START("reading file \""), NULL, "the report of heaptrack_print", ORIGINAL},
    {START("Flat profile:"), NULL, "the report of gprof", RECORD},
    {START("#"), "# Overhead  ", "the output of perf report", PIPE("perf script -i")},
    {START("#"), "# Children  ", "the output of perf report", PIPE("perf script -i")},
    {START(""), " Performance counter stats for ", "the output of perf stat, which has no stacks",
     RECORD},
    {START("# tracer: "), NULL, "ftrace's text", RECORD},
    {START("Attaching "), " probe", "bpftrace's output",
     "turn it into folded stacks with FlameGraph's stackcollapse-bpftrace.pl"},
    {START("= Start"), NULL, "a log of glibc's mtrace", "read it with mtrace, or " RECORD},
    {START("___ Begin jemalloc statistics"), NULL, "jemalloc's statistics, which have no stacks",
     "name a .heap file from MALLOC_CONF=prof:true,prof_final:true"},
    {START("--- contention"), NULL, "a contention profile as text",
     "convert it with 'go tool pprof -proto'"},
    {START("--- mutex:"), NULL, "Go's mutex profile as text", "fetch it without debug=1"},
    {START("goroutine profile: "), NULL, "Go's goroutine profile as text",
     "fetch it without debug=1"},
    {START("v8-version,"), NULL, "the log of node --prof", "read it with 'node --prof-process'"},
    {START(""), "TRACE START [", "an Xdebug trace", "set xdebug.mode=profile, and name its file"},
    {START("version https://git-lfs"), NULL, "a Git LFS pointer",
     "fetch the file itself with 'git lfs pull'"},
};

static bool starts_with(struct bytes head, struct bytes start)
{
    return head.size >= start.size && memcmp(head.data, start.data, start.size) == 0;
}

static bool refuse_listed(const struct other_format *formats, size_t count, struct bytes head,
                          struct error *error)
{
    enum { SEARCHED = 4096 };
    size_t size = head.size < SEARCHED ? head.size : SEARCHED;
    for (const struct other_format *format = formats; format < formats + count; format++)
        if (starts_with(head, format->start) &&
            (!format->phrase || memmem(head.data, size, format->phrase, strlen(format->phrase))))
            return !FAIL(error, "it is %s; %s", format->name, format->advice);
    return false;
}

static struct bytes skip_blanks(struct bytes text)
{
    while (text.size && isspace(*text.data))
        text = (struct bytes){text.data + 1, text.size - 1};
    return text;
}

/* A folded stack may start with a bracket too, as in "{main}" and "[unknown]". */
static bool is_json(struct bytes text)
{
    if (!text.size || (*text.data != '{' && *text.data != '['))
        return false;
    struct bytes next = skip_blanks((struct bytes){text.data + 1, text.size - 1});
    return next.size && *next.data == (*text.data == '{' ? '"' : '{');
}

static bool is_utf16(struct bytes head)
{
    const uint8_t *at = head.data;
    return head.size >= 4 &&
           (memcmp(at, "\xff\xfe", 2) == 0 || memcmp(at, "\xfe\xff", 2) == 0 ||
            (at[0] && !at[1] && at[2] && !at[3]) || (!at[0] && at[1] && !at[2] && at[3]));
}

static const char *explain_unlisted(struct bytes head, struct bytes text)
{
    enum { TAR_MAGIC_AT = 257, ELF_TYPE_AT = 16 };
    if (is_json(text))
        return "it is JSON, which is the form of no profile that Cairn reads; " RECORD;
    if (head.size > TAR_MAGIC_AT + 5 && memcmp(head.data + TAR_MAGIC_AT, "ustar", 5) == 0 &&
        !head.data[TAR_MAGIC_AT - 1])
        return "it is a tar archive; " UNPACK;
    if (head.size > ELF_TYPE_AT && memcmp(head.data, ELFMAG, SELFMAG) == 0)
        return head.data[ELF_TYPE_AT] == ET_CORE
                   ? "it is a core dump, not a profile; open it in gdb"
                   : "it is a program, not a profile; profile it with 'cairn record', or give it "
                     "to --binary";
    return is_utf16(head) ? "the text is in UTF-16; convert it with 'iconv -f UTF-16 -t UTF-8'"
                          : NULL;
}

bool is_other_format(struct bytes head, struct error *error)
{
    struct lines lines = lines_begin(head);
    struct bytes text = skip_blanks(lines.rest);
    if (!head.size || refuse_listed(binary_formats, COUNT_OF(binary_formats), head, error) ||
        refuse_listed(text_formats, COUNT_OF(text_formats), text, error))
        return head.size;
    const char *explanation = explain_unlisted(head, text);
    return explanation && !FAIL(error, "%s", explanation);
}
