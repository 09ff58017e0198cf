#include "format/import/perf_line.h"

#include "base/text.h"
#include "format/import/common/lines.h"

#include <ctype.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define INLINED " (inlined)"

/* With the space before them. A thread's name is narrower than an address, and an id than a period.
 */
enum { ADDRESS_WIDTH = 17, PERIOD_WIDTH = 10 };

/* Up to the event: a name of at most 15 bytes, and a few more fields. */
enum { MAX_WORDS = 16 };

struct word {
    char *start, *end;
    size_t width; /* from the end of the word before */
};

static struct word word_at(char *at)
{
    char *start = skip_spaces(at), *end = start + strcspn(start, " \t");
    return (struct word){start, end, (size_t)(end - at)};
}

static bool consists_of(struct word word, const char *letters)
{
    return word.end > word.start && word.start + strspn(word.start, letters) == word.end;
}

static bool is_time(struct word word)
{
    const char *point = word.start + strspn(word.start, DIGITS);
    if (point == word.start || *point != '.')
        return false;
    size_t decimals = strspn(point + 1, DIGITS);
    return (decimals == 6 || decimals == 9) && point[1 + decimals] == ':' &&
           point + 2 + decimals == word.end;
}

static bool is_cpu(struct word word)
{
    return *word.start == '[' && word.end[-1] == ']' &&
           consists_of((struct word){word.start + 1, word.end - 1, 0}, "-" DIGITS);
}

static bool is_id(struct word word)
{
    return consists_of(word, "-/" DIGITS) && isdigit((uint8_t)word.end[-1]);
}

static bool is_address(struct word word)
{
    return word.width >= ADDRESS_WIDTH && consists_of(word, HEX_DIGITS);
}

static uint64_t nanoseconds_in(struct word word)
{
    char *point;
    uint64_t seconds = strtoull(word.start, &point, 10), part = strtoull(point + 1, NULL, 10);
    bool is_in_microseconds = word.end - point == 8;
    return seconds > UINT32_MAX ? 0 : seconds * 1000000000 + part * (is_in_microseconds ? 1000 : 1);
}

/* The sample's own address is the last. A tracepoint's text or a data address may come first. */
static char *find_frame(char *at)
{
    struct word first = word_at(at);
    char *found = NULL;
    for (struct word word = first; *word.start; word = word_at(word.end))
        if (is_address(word) && (*word.end || !found))
            found = word.start;
    bool is_unpadded = consists_of(first, HEX_DIGITS) && at[strlen(at) - 1] == ')';
    return found ? found : is_unpadded ? first.start : NULL;
}

/* Without a time to go by. A thread's name may end in a colon too, as in "tmux: server". */
static size_t find_event(const struct word *words, size_t count)
{
    size_t event = count;
    for (size_t i = 0; i < count; i++) {
        if (words[i].end[-1] != ':')
            continue;
        if (i && (is_id(words[i - 1]) || is_cpu(words[i - 1])))
            return i;
        if (event == count &&
            (i + 1 == count || words[i].end - words[0].start > 15 || !is_id(words[count - 1])))
            event = i;
    }
    return event;
}

/* The thread's name, the ids, the CPU and the flags of "misc". */
static void parse_thread(const struct word *words, size_t count, struct perf_header *header)
{
    if (count > 1 && consists_of(words[count - 1], "KUHGgMESp") &&
        (is_cpu(words[count - 2]) || is_id(words[count - 2])))
        count--;
    count -= count && is_cpu(words[count - 1]);
    if (count && is_id(words[count - 1])) {
        char *slash;
        header->tid = (uint32_t)strtoul(words[--count].start, &slash, 10);
        header->fields |= PERF_TID;
        if (*slash == '/') {
            header->pid = header->tid;
            header->tid = (uint32_t)strtoul(slash + 1, NULL, 10);
            header->fields |= PERF_PID;
        }
    }
    if (count) {
        *words[count - 1].end = '\0';
        header->comm = words[0].start;
        header->fields |= PERF_COMM;
    }
}

static void take_period(struct word word, struct perf_header *header)
{
    header->period = strtoull(word.start, NULL, 10);
    header->fields |= PERF_PERIOD;
}

void perf_parse_header(char *line, struct perf_header *header)
{
    *header = (struct perf_header){.comm = "", .event = ""};
    struct word words[MAX_WORDS], next = word_at(line);
    size_t count = 0;
    /* An event's name is padded too, but is no number. */
    for (; count < MAX_WORDS && *next.start && !is_time(next) && !is_address(next);
         next = word_at(next.end))
        words[count++] = next;

    if (is_time(next)) {
        header->time_ns = nanoseconds_in(next);
        header->fields |= PERF_TIME;
        next = word_at(next.end);
        if (consists_of(next, DIGITS) && !is_address(next)) {
            take_period(next, header);
            next = word_at(next.end);
        }
    } else {
        size_t event = find_event(words, count);
        next = event < count ? words[event] : next;
        count = event;
        if (count && consists_of(words[count - 1], DIGITS) &&
            (words[count - 1].width >= PERIOD_WIDTH + (count > 1) ||
             (count > 2 && is_id(words[count - 2]) && words[count - 2].width > 5)))
            take_period(words[--count], header);
    }
    bool has_event = *next.start && (next.end[-1] == ':' || text_starts_with(next.start, "PERF_"));
    header->frame = *next.start ? find_frame(has_event ? next.end : next.end - next.width) : NULL;
    header->fields |= (has_event ? PERF_EVENT : 0) | (header->frame ? PERF_FRAME : 0);
    if (has_event) {
        header->event = next.start;
        if (next.end[-1] == ':')
            next.end[-1] = '\0';
    }
    parse_thread(words, count, header);
}

static bool cut_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text), size = strlen(suffix);
    if (length < size || strcmp(text + length - size, suffix) != 0)
        return false;
    text[length - size] = '\0';
    return true;
}

/* A path may hold parentheses in pairs. A symbol may end in some, but not after a space. */
static const char *cut_path(char *text)
{
    size_t length = strlen(text), opening = length;
    if (!length || text[length - 1] != ')')
        return "";
    for (long depth = 0; --opening && (depth += (text[opening] == ')') - (text[opening] == '('));)
        ;
    if (text[opening] != '(' || (opening && text[opening - 1] != ' '))
        return "";
    text[opening - (opening > 0)] = text[length - 1] = '\0';
    return text + opening + 1;
}

static void cut_offset(char *text)
{
    char *plus = strrchr(text, '+');
    if (plus && text_starts_with(plus, "+0x") && !plus[3 + strspn(plus + 3, HEX_DIGITS)])
        *plus = '\0';
}

static const char *unless_unknown(const char *text)
{
    return strcmp(text, "[unknown]") == 0 ? "" : text;
}

void perf_parse_frame(char *text, struct perf_frame *frame)
{
    *frame = (struct perf_frame){.is_inlined = cut_suffix(text, INLINED)};
    take_hex(&text, &frame->address);
    char *path = (char *)cut_path(text);
    if (*path)
        cut_offset(path);
    cut_offset(text);
    frame->symbol = unless_unknown(text);
    frame->path = unless_unknown(path);
}

static bool has_time(char *line)
{
    struct word word = word_at(line);
    while (*word.start && !is_time(word))
        word = word_at(word.end);
    return *word.start;
}

/* "  shop.cpp:26", or without a line "  libc.so.6[2724a]" */
bool perf_parse_source(char *line, const char **file, uint32_t *number, bool *is_inlined)
{
    if (!text_starts_with(line, "  ") || isblank((uint8_t)line[2]) || has_time(line))
        return false;
    char *marker = strstr(line, INLINED), *end = marker ? marker : line + strlen(line);
    char *colon = memrchr(line, ':', (size_t)(end - line));
    char *bracket = memrchr(line, '[', (size_t)(end - line));
    bool has_line = colon && consists_of((struct word){colon + 1, end, 0}, DIGITS);
    if (!has_line && !(bracket && bracket[-1] != ' ' && end[-1] == ']' &&
                       consists_of((struct word){bracket + 1, end - 1, 0}, HEX_DIGITS)))
        return false;
    *is_inlined = marker;
    *number = has_line ? (uint32_t)strtoul(colon + 1, NULL, 10) : 0;
    if (has_line)
        *colon = '\0';
    *file = has_line && strcmp(line + 2, "??") != 0 ? line + 2 : "";
    return true;
}

/* perf indents it with a tab, which a terminal or an editor may have turned into spaces. */
bool perf_is_frame(char *line, bool has_times)
{
    struct word word = word_at(line);
    return word.start > line && consists_of(word, HEX_DIGITS) &&
           (*line == '\t' || word.width > ADDRESS_WIDTH || (has_times && !has_time(line)));
}
