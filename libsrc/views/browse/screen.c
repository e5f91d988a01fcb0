#include "views/browse/screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termcap.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#include "base/thread.h"

enum {
    ESCAPE_DELAY_MS = 25 /* how long the rest of a key's escape sequence may take */
};

/* Signal handlers need it, so it cannot be passed around. */
static struct {
    SCREEN *curses;
    int in, out, wake;
    bool colour;
    char *locale;         /* as it was */
    struct termios modes; /* as they were */
    char farewell[256];   /* what puts the terminal back, for where ncurses may not be called */
    sigset_t caught;
    struct sigaction before[NSIG];
    volatile sig_atomic_t is_shown, wants_stop, wants_repaint;
} screen;

static void restore_at_once(void)
{
    if (!screen.is_shown)
        return;
    tcsetattr(screen.out, TCSANOW, &screen.modes);
    if (write(screen.out, screen.farewell, strlen(screen.farewell)) >= 0)
        screen.is_shown = false;
}

/* The signal is delivered again, with its default action, when this returns. */
static void on_fatal_signal(int number)
{
    restore_at_once();
    signal(number, SIG_DFL);
    raise(number);
}

static void on_terminal_signal(int number)
{
    int saved = errno;

    if (number == SIGTSTP)
        screen.wants_stop = true;
    screen.wants_repaint = true;
    wake_up(screen.wake);
    errno = saved;
}

static bool is_fatal(int number)
{
    return number != SIGCHLD && number != SIGURG && number != SIGTTIN && number != SIGTTOU;
}

/* Before ncurses starts, which then installs no handlers. Those of the program are left alone. */
static void catch_signals(void)
{
    sigemptyset(&screen.caught);
    for (int number = 1; number < NSIG; number++) {
        bool is_terminals = number == SIGWINCH || number == SIGCONT || number == SIGTSTP;
        struct sigaction *before = &screen.before[number];
        struct sigaction action = {.sa_handler =
                                       is_terminals ? on_terminal_signal : on_fatal_signal,
                                   .sa_flags = SA_RESTART};

        if (sigaction(number, NULL, before) == 0 && is_fatal(number) &&
            (before->sa_handler == SIG_DFL || number == SIGWINCH) &&
            sigaction(number, &action, NULL) == 0)
            sigaddset(&screen.caught, number);
    }
}

static void release_signals_and_locale(void)
{
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&screen.caught, number) == 1)
            sigaction(number, &screen.before[number], NULL);
    setlocale(LC_CTYPE, screen.locale);
    free(screen.locale);
}

/* "" if the terminal lacks it. */
static const char *capability(const char *name)
{
    const char *text = tigetstr(name);

    return text && text != (char *)-1 ? text : "";
}

static int add_to_farewell(int character)
{
    size_t length = strlen(screen.farewell);

    if (length + 1 < sizeof(screen.farewell))
        screen.farewell[length] = character;
    return character;
}

static void set_up(bool colour)
{
    static const char *const farewell[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    static bool restores_at_exit;

    memset(screen.farewell, 0, sizeof(screen.farewell));
    for (size_t i = 0; i < ARRAY_SIZE(farewell); i++)
        tputs(capability(farewell[i]), 1, add_to_farewell);
    if (!TAKE_LEAVING(restores_at_exit, true))
        atexit(restore_at_once);
    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    typeahead(-1);
    screen.colour = colour && has_colors() && start_color() == OK && use_default_colors() == OK;
    if (!screen.colour)
        return;
    init_pair(STYLE_RED, COLOR_RED, -1);
    init_pair(STYLE_GREEN, COLOR_GREEN, -1);
    init_pair(STYLE_YELLOW, COLOR_YELLOW, -1);
    init_pair(STYLE_MATCH, COLOR_MAGENTA, -1);
}

int screen_open(FILE *in, FILE *out, bool colour, int wake, struct error *err)
{
    screen.in = fileno(in);
    screen.out = fileno(out);
    screen.wake = wake;
    screen.colour = colour;
    tcgetattr(screen.out, &screen.modes);
    screen.locale = xstrdup(setlocale(LC_CTYPE, NULL));
    setlocale(LC_CTYPE, "");
    catch_signals();
    /* readline exports LINES and COLUMNS, which would otherwise count for more than the truth. */
    use_tioctl(true);
    screen.curses = newterm(NULL, out, in);
    if (screen.curses && *capability("cup")) {
        screen.is_shown = true;
        set_up(colour);
        return 0;
    }
    screen_close();
    return fail(err,
                "the terminal '%.40s' is unknown or cannot move its cursor; set TERM, as to xterm, "
                "or use `report`",
                getenv("TERM") ?: "");
}

void screen_close(void)
{
    if (screen.curses) {
        endwin();
        delscreen(TAKE(screen.curses));
    }
    screen.is_shown = false;
    release_signals_and_locale();
}

static void stop_until_continued(void)
{
    struct sigaction ours;

    endwin();
    screen.is_shown = false;
    sigaction(SIGTSTP, &screen.before[SIGTSTP], &ours);
    raise(SIGTSTP);
    sigaction(SIGTSTP, &ours, NULL);
}

/* After a stop, the shell may have changed the terminal's modes as well as its contents. */
static void take_terminal_again(void)
{
    struct winsize size;

    reset_prog_mode();
    screen.is_shown = true;
    if (ioctl(screen.out, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        resize_term(size.ws_row, size.ws_col);
    clearok(curscr, true);
}

static int press_of(bool is_function_key, wint_t key)
{
    static const struct {
        bool is_function_key;
        wint_t key;
        enum press press;
    } presses[] = {
        {true, KEY_UP, PRESS_UP},
        {true, KEY_DOWN, PRESS_DOWN},
        {true, KEY_LEFT, PRESS_LEFT},
        {true, KEY_RIGHT, PRESS_RIGHT},
        {true, KEY_PPAGE, PRESS_PAGE_UP},
        {true, KEY_NPAGE, PRESS_PAGE_DOWN},
        {true, KEY_HOME, PRESS_HOME},
        {true, KEY_END, PRESS_END},
        {true, KEY_ENTER, PRESS_ENTER},
        {true, KEY_BACKSPACE, PRESS_BACKSPACE},
        {true, KEY_F(1), PRESS_F1},
        {false, '\n', PRESS_ENTER},
        {false, '\r', PRESS_ENTER},
        {false, '\033', PRESS_ESCAPE},
        {false, '\b', PRESS_BACKSPACE},
        {false, '\177', PRESS_BACKSPACE},
        {false, CTRL('U'), PRESS_KILL_LINE},
    };

    for (size_t i = 0; i < ARRAY_SIZE(presses); i++)
        if (presses[i].is_function_key == is_function_key && presses[i].key == key)
            return presses[i].press;
    return is_function_key ? PRESS_NONE : (int)key;
}

/*
 * Terminals send more sequences than terminfo lists, as for Home and End through ssh or tmux. Their
 * letters must not be taken for keys. Call it after an Esc.
 */
static int read_sequence(void)
{
    static const char letters[] = "ABCDHF";
    static const enum press by_letter[] = {PRESS_UP,   PRESS_DOWN, PRESS_RIGHT,
                                           PRESS_LEFT, PRESS_HOME, PRESS_END};
    int byte = getch();

    if (byte != '[' && byte != 'O') {
        if (byte != ERR)
            ungetch(byte);
        return PRESS_ESCAPE;
    }
    int first = byte = getch(), length = 0;

    for (; byte >= ' ' && byte < '@'; length++)
        byte = getch();
    if (byte == '~' && length == 1)
        return strchr("17", first) ? PRESS_HOME : strchr("48", first) ? PRESS_END : PRESS_NONE;
    const char *letter = byte > 0 && byte < KEY_MIN ? strchr(letters, byte) : NULL;

    return letter ? by_letter[letter - letters] : PRESS_NONE;
}

int screen_read_key(void)
{
    struct pollfd input = {.fd = screen.in};
    wint_t key;

    if (TAKE_LEAVING(screen.wants_stop, false))
        stop_until_continued();
    if (TAKE_LEAVING(screen.wants_repaint, false))
        take_terminal_again();
    for (int status; (status = get_wch(&key)) != ERR;) {
        int press = press_of(status == KEY_CODE_YES, key);

        if (press == PRESS_ESCAPE)
            press = read_sequence();
        if (press == CTRL('L'))
            take_terminal_again();
        else if (press != PRESS_NONE)
            return press;
    }
    return poll(&input, 1, 0) > 0 ? PRESS_HANG_UP : PRESS_NONE;
}

int screen_width(void)
{
    return COLS;
}

int screen_height(void)
{
    return LINES;
}

void screen_begin(void)
{
    erase();
}

static void use_style(unsigned style)
{
    static const attr_t attributes[STYLE_INVERSE] = {
        [STYLE_BOLD] = A_BOLD, [STYLE_FAINT] = A_DIM, [STYLE_MATCH] = A_BOLD | A_UNDERLINE};
    unsigned ink = style & ~STYLE_INVERSE;

    if (style & STYLE_INVERSE)
        attr_set(A_REVERSE | (ink == STYLE_FAINT ? 0 : attributes[ink]), 0, NULL);
    else
        attr_set(attributes[ink], screen.colour && ink >= STYLE_RED ? ink : 0, NULL);
}

int screen_put(int y, int x, int end, unsigned style, const char *text)
{
    use_style(style);
    for (size_t left = strlen(text); left && move(y, x) == OK;) {
        wchar_t character;
        size_t length = mbrtowc(&character, text, left, &(mbstate_t){0});
        bool is_valid = length <= left;
        int width = is_valid ? wcwidth(character) : -1;

        /* What takes no column could reorder the line, or hide in a name. */
        if (width < 1) {
            character = '?';
            width = 1;
        }
        if (x + width > end || x + width > COLS)
            break;
        addnwstr(&character, 1);
        x += width;
        text += is_valid ? length : 1;
        left -= is_valid ? length : 1;
    }
    return x;
}

void screen_fill(int y, unsigned style)
{
    use_style(style);
    for (int x = 0; x < COLS; x++)
        mvaddch(y, x, ' ');
}

void screen_end(int y, int x, bool is_typing)
{
    move(y, x);
    curs_set(is_typing);
    /* Every line, since a launched target may have written to the terminal. */
    redrawwin(stdscr);
    refresh();
}
