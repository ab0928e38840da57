/* Any input used as a config file is either applied or fails with SL_BAD_SETUP and a file name. */
#include "base/buffer.h"
#include "base/memory.h"
#include "project/config/config.h"
#include "project/ddl/ddl.h"
#include "project/digests.h"
#include "project/text_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Bytes 1 to 8 and 14 to 31 start a line with one of these prefixes, which random input would rarely produce. */
static const char *const SOURCE_LINES[] = {
    "[source]",   "[columns]", "files=",        "dates=",       "decimal=", "encoding=",
    "delimiter=", "sheet=",    "header=",       "nulls=",       "mode=",    "fill_down=",
    "optional=",  "overflow=", "max_rejected=", "fill_within=", "amount="};
static const char *const TABLE_LINES[] = {
    "[table]", "[set]",   "[check]",   "[aggregate]", "source=", "from=", "unnest=",     "where=", "invalid=",
    "key=",    "latest=", "distinct=", "pivot=",      "order=",  "load=", "distribute=", "amount="};

static bool apply_config(sl_text bytes, bool is_table, sl_project *project, sl_error *err) {
    sl_config_file file = {.name = "t", .path = "t.ini"};
    const char *text = sl_text_file_decode(bytes, file.path, &project->arena, err);
    if (!text || !sl_ini_parse(text, file.path, true, &project->arena, &file.ini, err)) return false;
    sl_config config = {};
    *(is_table ? &config.tables : &config.sources) = (sl_config_files){&file, 1};
    const char *zone = nullptr;
    if (!sl_config_apply(&config, project, &zone, err)) return false;
    sl_project_set_digests(project, zone);
    const sl_source *matches[3];
    const char *headers[] = {"a", "Amount", "amount", ""};
    sl_project_match_sources(project, "x.zip/t 1.csv.gz", matches);
    return sl_source_find_column(project->sources, SL_NAMES(headers), "amount") < (int32_t)SL_COUNT(headers);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const bool is_table = size && *data % 2;
    sl_buffer text = {};
    for (size_t i = 1; i < size; i++) {
        const bool starts_line = data[i] && data[i] < ' ' && (data[i] < '\t' || data[i] > '\r');
        if (starts_line)
            sl_buffer_printf(
                &text, "\n%s",
                (is_table ? TABLE_LINES
                          : SOURCE_LINES)[(data[i] < '\t' ? data[i] - 1U : data[i] - 6U) % SL_COUNT(TABLE_LINES)]);
        else sl_buffer_add(&text, data + i, 1);
    }
    sl_project project = {};
    sl_error err = {};
    if (!sl_ddl_parse("create table t (a int, amount int); create table u (b int)", &project, &err)) abort();
    if (!apply_config(sl_buffer_to_text(&text), is_table, &project, &err) && (err.status != SL_BAD_SETUP || !*err.file))
        abort();
    sl_project_free_members(&project);
    sl_buffer_free(&text);
    return 0;
}
