#include "base/suggestion.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_LENGTH = 64 };

/* The fewest insertions, deletions, replacements and swaps of neighbours that turn one into the
 * other, whatever their case. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t cost[MAX_LENGTH + 1][MAX_LENGTH + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            bool same = tolower((unsigned char)a[i - 1]) == tolower((unsigned char)b[j - 1]);
            size_t best = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + !same);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
    size_t typed_length = strlen(suggestion->typed), length = strlen(candidate);
    if (!typed_length || typed_length > MAX_LENGTH || length > MAX_LENGTH)
        return;
    size_t distance = edit_distance(suggestion->typed, typed_length, candidate, length);
    bool near = distance <= (typed_length + 2) / 3 ||
                strncmp(suggestion->typed, candidate, MAX(3, MIN(typed_length, length))) == 0;
    if (near && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
