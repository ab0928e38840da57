#include "transform/report/html_report.h"

#include "base/memory.h"
#include "page/page.h"
#include "transform/report/finding_groups.h"
#include "transform/report/missing_parents.h"

enum {
    MAX_FILES = 1000, /* the newest, and as many older ones that are held back */
    MAX_MESSAGES = 5, /* in the verdict, of problems and of notices */
};

struct sl_html_report {
    sl_finding_groups *groups;
    sl_missing_parents *parents;
};

sl_html_report *sl_html_report_new(size_t sort_budget) {
    sl_html_report *report = sl_alloc(1, sizeof *report);
    report->groups = sl_finding_groups_new();
    report->parents = sl_missing_parents_new(sort_budget);
    return report;
}

void sl_html_report_add(sl_html_report *report, const sl_finding *finding) {
    sl_finding_groups_add(report->groups, finding);
    sl_missing_parents_add(report->parents, finding);
}

static json_t *select_newest_files(const json_t *files) {
    json_t *shown = json_array();
    size_t older_count = 0;
    for (size_t remaining = json_array_size(files); remaining > 0; remaining--) {
        json_t *file = json_array_get(files, remaining - 1);
        const bool held = json_is_true(json_object_get(file, "held"));
        if (json_array_size(shown) < MAX_FILES || (held && older_count++ < MAX_FILES)) json_array_append(shown, file);
    }
    return shown;
}

static json_t *select_first_messages(const json_t *summary, const char *kind) {
    const json_t *messages = json_object_get(summary, kind);
    json_t *shown = json_array();
    for (size_t i = 0; i < SL_MIN(json_array_size(messages), (size_t)MAX_MESSAGES); i++)
        json_array_append(shown, json_array_get(messages, i));
    return json_pack("{so sI}", "shown", shown, "count", (json_int_t)json_array_size(messages));
}

/* Each line is an array of its cells, in the order of the file's columns. */
static json_t *list_corrections(sl_corrections corrections) {
    json_t *lines = json_array();
    for (size_t i = 0; i < corrections.count; i++) {
        const sl_correction *line = &corrections.items[i];
        const char *const texts[] = {sl_get_correction_action_name(line->action),
                                     line->table->label,
                                     line->column,
                                     line->value,
                                     line->key,
                                     line->replacement,
                                     line->note};
        json_t *cells = json_array();
        for (size_t n = 0; n < SL_COUNT(texts); n++)
            json_array_append_new(cells, sl_make_json_excerpt(sl_text_from_cstr(texts[n]), UINT32_MAX));
        json_array_append_new(lines, cells);
    }
    return lines;
}

bool sl_html_report_write_parents(sl_html_report *report, sl_output *output, sl_error *err) {
    return sl_missing_parents_write_csv(report->parents, output, err);
}

bool sl_html_report_write(sl_html_report *report, const json_t *summary, sl_digest summary_digest,
                          sl_corrections corrections, sl_output *output, sl_error *err) {
    const json_t *files = json_object_get(summary, "files");
    json_t *data = json_pack(
        "{ss so sO? sO? sO? so sI so so so so}", "digest", sl_digest_format(summary_digest).text, "corrections",
        list_corrections(corrections), "verdict", json_object_get(summary, "verdict"), "tables",
        json_object_get(summary, "tables"), "runs", json_object_get(summary, "runs"), "files",
        select_newest_files(files), "fileCount", (json_int_t)json_array_size(files), "groups",
        sl_finding_groups_to_json(report->groups), "parents", sl_missing_parents_to_json(report->parents), "problems",
        select_first_messages(summary, "problems"), "notices", select_first_messages(summary, "notices"));
    sl_buffer examples = {};
    sl_finding_groups_format_examples(report->groups, &examples);
    const bool ok = sl_page_write(data, sl_buffer_to_text(&examples), output, err);
    sl_buffer_free(&examples);
    json_decref(data);
    return ok;
}

void sl_html_report_free(sl_html_report *report) {
    if (!report) return;
    sl_finding_groups_free(report->groups);
    sl_missing_parents_free(report->parents);
    free(report);
}
