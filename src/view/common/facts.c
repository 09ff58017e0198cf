#include "view/common/terminal.h"

#include "base/text.h"

struct facts facts_begin(const struct terminal *terminal, const char *label)
{
    return (struct facts){terminal, terminal_field(terminal, STYLE_STRONG, -FACTS_INDENT, label)};
}

void facts_offer(struct facts *facts, bool is_optional, const char *before, const char *figure,
                 const char *after)
{
    const struct terminal *terminal = facts->terminal;
    size_t width = text_width(" · ") + text_width(before) + text_width(figure) + text_width(after);
    if (facts->used > FACTS_INDENT && width > terminal_room(terminal, facts->used)) {
        if (is_optional)
            return;
        terminal_end_line(terminal);
        *facts = facts_begin(terminal, "");
    }
    facts->used += terminal_print(terminal, STYLE_PLAIN, "%s%s",
                                  facts->used > FACTS_INDENT ? " · " : "", before);
    facts->used += terminal_field(terminal, STYLE_FIGURE, 0, figure);
    facts->used += terminal_field(terminal, STYLE_PLAIN, 0, after);
}

void facts_add(struct facts *facts, const char *before, const char *figure, const char *after)
{
    facts_offer(facts, false, before, figure, after);
}
