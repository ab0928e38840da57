/* reader_state.h: the state of one sl_parse_member call, shared by the delimited and structured readers. */
#pragma once
#include "stage/parse/row_collector.h"

typedef struct {
    sl_member *member;
    const sl_source *source; /* never NULL */
    const sl_read_options *options;
    sl_arena *arena;
    sl_manifest_entry *metadata;
    sl_row_rules rules;
    sl_row_collector collector;
    sl_block_result blocks;
} sl_member_reader;

/* Passes every row to the collector once. */
typedef bool sl_read_pass(void *context, sl_error *err);

/* Call after the last regular pass. If the export may have rows that are not data, analyzes it, and stages it again
 * without those rows. */
[[nodiscard]] bool sl_remove_non_data_rows(sl_member_reader *reader, sl_read_pass *read_pass, void *context,
                                           sl_error *err);

/* These set reader->rules and pass every row to the collector, in as many passes as needed. They do not call
 * sl_collector_finish. */
[[nodiscard]] bool sl_read_delimited(sl_member_reader *reader, sl_error *err);
[[nodiscard]] bool sl_read_structured(sl_member_reader *reader, const sl_row_source *rows, sl_error *err);
