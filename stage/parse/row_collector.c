#include "stage/parse/row_collector.h"

#include "base/memory.h"

bool sl_collector_begin(sl_row_collector *c, sl_names headers, sl_error *err) {
    if (c->analyzer) return true;
    c->last_row.len = 0;
    c->stats = (sl_row_stats){};
    c->sink_failed = !c->sink->begin(c->sink->context, headers, err);
    return !c->sink_failed;
}

static bool write_to_sink(sl_row_collector *c, size_t output_kind, const char *data, size_t len, sl_error *err) {
    c->sink_failed = len && !(output_kind == SL_OUTPUT_STAGED ? c->sink->write_rows : c->sink->write_malformed)(
                                c->sink->context, data, len, err);
    return !c->sink_failed;
}

static void merge_stats(sl_row_stats *total, const sl_row_stats *other) {
    for (size_t i = 0; i < SL_OUTPUT_KIND_COUNT; i++) total->row_counts[i] += other->row_counts[i];
    total->skipped_count += other->skipped_count;
    total->repaired_count += other->repaired_count;
    total->suspect_count += other->suspect_count;
    total->undecodable_count += other->undecodable_count;
    total->padded_count += other->padded_count;
    total->max_padding = SL_MAX(total->max_padding, other->max_padding);
    total->max_width = SL_MAX(total->max_width, other->max_width);
    sl_block_hints_merge(&total->hints, &other->hints);
    if (!total->reordered_line) total->reordered_line = other->reordered_line;
}

bool sl_collector_add(sl_row_collector *c, const sl_row_batch *batch, sl_error *err) {
    if (c->analyzer) {
        for (size_t i = 0; i < batch->block_row_count; i++) sl_block_analyzer_add(c->analyzer, &batch->block_rows[i]);
        return true;
    }
    merge_stats(&c->stats, &batch->stats);
    const sl_buffer *staged = &batch->out[SL_OUTPUT_STAGED];
    if (staged->len) {
        c->last_row.len = 0;
        sl_buffer_add(&c->last_row, staged->data + batch->last_row_offset, staged->len - batch->last_row_offset);
    }
    for (size_t i = 0; i < SL_OUTPUT_KIND_COUNT; i++)
        if (!write_to_sink(c, i, batch->out[i].data, batch->out[i].len, err)) return false;
    return true;
}

void sl_collector_finish(const sl_row_collector *c, sl_manifest_entry *metadata) {
    metadata->rows_file.row_count = c->stats.row_counts[SL_OUTPUT_STAGED];
    metadata->malformed_file.row_count = c->stats.row_counts[SL_OUTPUT_MALFORMED];
    metadata->skipped_row_count += c->stats.skipped_count;
    metadata->repaired_cell_count += c->stats.repaired_count;
}

void sl_collector_free(sl_row_collector *c) { sl_buffer_free(&c->last_row); }
