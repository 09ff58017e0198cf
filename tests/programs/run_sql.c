/* Runs a file of SQL in memory. Linked with libsqlite3.a, it has every function's name. */
#include <sqlite3.h>
#include <stdio.h>

static int print_row(void *unused, int count, char **values, char **names)
{
    (void)unused, (void)names;
    for (int i = 0; i < count; i++)
        printf("%s%c", values[i] ? values[i] : "", i + 1 < count ? '|' : '\n');
    return 0;
}

int main(int count, char **arguments)
{
    FILE *file = count == 2 ? fopen(arguments[1], "r") : NULL;
    if (!file)
        return 1;
    static char script[1 << 16];
    script[fread(script, 1, sizeof script - 1, file)] = '\0';
    fclose(file);
    sqlite3 *database;
    return sqlite3_open(":memory:", &database) ||
           sqlite3_exec(database, script, print_row, NULL, NULL) || sqlite3_close(database);
}
