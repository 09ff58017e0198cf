#include "view/common/call_labels.h"
#include "view/html/run_data.h"

void pack_calls(const struct run_data *run)
{
    struct call_figures *figures = call_figures_new(run->query, METRIC_ID_CALLS);
    if (!figures)
        return;
    json_object *by_place = json_put(run->object, "calls", json_new_object());
    const struct catalogue_side *side = run->side;
    for (size_t line = 0; line < side->lines.all.count; line++) {
        struct call_figure figure = call_figures_of(figures, &side->lines.all.items[line]);
        if (!figure.state)
            continue;
        char place[24];
        snprintf(place, sizeof place, "%lld", (long long)side->places[BY_FUNCTION].items[line]);
        json_object *texts = json_put_array(by_place, place);
        json_append(texts, json_new_text(figure_calls(figure).text));
        json_append(texts, json_new_text(figure_per_call(figure).text));
    }
    call_figures_free(figures);
}
