#include "view/watch/screen.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/common/terminal.h"

#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ESCAPE = 27, DELETE = 127, ESCAPE_WAIT_MS = 50, COLOURS = 8, FIRST_COLOUR_CODE = 30 };

static SCREEN *screen;
static bool is_coloured;
static volatile sig_atomic_t is_told_to_end;

static void note_ending(int signal)
{
    is_told_to_end = signal;
}

bool screen_open(struct error *error)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return FAIL(error, "watch needs a terminal; in a script, use 'cairn snapshot'");
    const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        sigaction(endings[i], &(struct sigaction){.sa_handler = note_ending}, NULL);
    setlocale(LC_CTYPE, "C.UTF-8");
    screen = newterm(NULL, stdout, stdin);
    if (!screen || !tigetstr("cup")) {
        screen_close();
        return FAIL(error, "TERM names no terminal that can move its cursor; try TERM=xterm");
    }
    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_WAIT_MS);
    curs_set(0);
    is_coloured = terminal_open(stdout).colour && has_colors() && start_color() == OK &&
                  use_default_colors() == OK;
    for (short colour = 0; is_coloured && colour < COLOURS; colour++)
        init_pair((short)(colour + 1), colour, -1);
    return true;
}

void screen_close(void)
{
    if (!screen)
        return;
    endwin();
    delscreen(screen);
    screen = NULL;
}

struct screen_size screen_size(void)
{
    return (struct screen_size){(size_t)COLS, (size_t)LINES};
}

/* Takes "ESC [ CODE ; ... m", and returns what follows it. */
static const char *set_style(const char *sequence)
{
    attrset(A_NORMAL);
    char *at = (char *)sequence + 1;
    do {
        long code = strtol(at + 1, &at, 10), colour = code - FIRST_COLOUR_CODE;
        if (code == 1 || code == 2)
            attron(code == 1 ? A_BOLD : A_DIM);
        else if (is_coloured && colour >= 0 && colour < COLOURS)
            attron(COLOR_PAIR(colour + 1));
    } while (*at == ';');
    return at + (*at == 'm');
}

/* Returns the next line. */
static const char *show_line(const char *text)
{
    size_t room = (size_t)COLS;
    while (*text && *text != '\n') {
        if (*text == ESCAPE) {
            text = set_style(text);
            continue;
        }
        size_t length = strcspn(text, "\n\033");
        char *piece = check_allocation(strndup(text, length));
        size_t width = text_width(piece);
        if (room)
            addnstr(piece, (int)text_prefix(piece, room));
        room -= width < room ? width : room;
        free(piece);
        text += length;
    }
    return text + (*text == '\n');
}

void screen_show(const char *text, size_t highlight)
{
    erase();
    for (int line = 0; *text && line < LINES; line++) {
        move(line, 0);
        text = show_line(text);
    }
    if (highlight < (size_t)LINES)
        mvchgat((int)highlight, 0, -1, A_REVERSE, 0, NULL);
    refresh();
}

static int translate(int key)
{
    static const int keys[][2] = {
        {ERR, SCREEN_NO_KEY},        {KEY_RESIZE, SCREEN_RESIZED},
        {KEY_UP, SCREEN_UP},         {KEY_DOWN, SCREEN_DOWN},
        {KEY_PPAGE, SCREEN_PAGE_UP}, {KEY_NPAGE, SCREEN_PAGE_DOWN},
        {KEY_HOME, SCREEN_HOME},     {KEY_END, SCREEN_END},
        {KEY_RIGHT, SCREEN_IN},      {KEY_ENTER, SCREEN_IN},
        {'\n', SCREEN_IN},           {KEY_LEFT, SCREEN_OUT},
        {KEY_BACKSPACE, SCREEN_OUT}, {DELETE, SCREEN_OUT},
        {ESCAPE, SCREEN_OUT},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] == key)
            return keys[i][1];
    return key;
}

int screen_wait_for_key(int milliseconds)
{
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    int key = getch();
    if (key == ERR) {
        poll(&input, 1, milliseconds);
        key = getch();
    }
    return is_told_to_end || input.revents & (POLLHUP | POLLERR) ? SCREEN_GONE : translate(key);
}
