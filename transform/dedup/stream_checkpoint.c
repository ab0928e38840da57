#include "transform/dedup/stream_checkpoint.h"

#include "transform/dedup/resumption.h"

typedef struct {
    alignas(SL_CACHE_LINE) sl_version_encoder encoder;
} worker_state;

struct sl_stream_checkpoint {
    sl_deduplicator dedup; /* only encodes versions */
    worker_state *workers;
};

bool sl_stream_checkpoint_open(sl_pass *pass, sl_grouping grouping, sl_stream_checkpoint **out, sl_error *err) {
    sl_scanner *scanner = &pass->scanner;
    const sl_run_context *run = scanner->run;
    *out = nullptr;
    if (!pass->next_checkpoint_path || sl_replaces_groups(&grouping) || sl_may_have_duplicates(scanner)) return true;
    sl_stream_checkpoint *self = *out = sl_alloc(1, sizeof *self);
    self->dedup = (sl_deduplicator){
        .pass = pass,
        .scanner = scanner,
        .run = run,
        .plan = scanner->plan,
        .grouping = grouping,
        .versions = sl_sorter_new(run->thread_count, run->memory_limit / SL_SORT_MEMORY_DIVISOR, SL_CACHE_DIRECTORY)};
    self->workers = sl_alloc_workers(run->thread_count, sizeof *self->workers);
    return sl_start_checkpoint(&self->dedup, err);
}

bool sl_stream_checkpoint_add(sl_stream_checkpoint *self, sl_batch *batch, sl_encoded_rows *rows, sl_error *err) {
    if (!sl_store_ordered_versions(&self->dedup, batch, &self->workers[batch->worker].encoder, rows, err)) return false;
    uint64_t filtered_count = 0;
    for (size_t row = 0; row < batch->row_count; row++) filtered_count += batch->statuses[row] == SL_ROW_FILTERED;
    if (filtered_count == batch->early_filtered_count) return true;
    pthread_mutex_lock(&batch->scanner->lock);
    batch->input->scan->counts.filtered += filtered_count - batch->early_filtered_count;
    pthread_mutex_unlock(&batch->scanner->lock);
    return true;
}

bool sl_stream_checkpoint_flush(sl_stream_checkpoint *self, size_t worker, sl_text lines, sl_error *err) {
    sl_version_encoder *encoder = &self->workers[worker].encoder;
    if (!sl_store_encoded_slice(encoder, self->dedup.checkpoint, lines, err)) return false;
    sl_list_encoded_slice(encoder, self->dedup.checkpoint, sl_output_get_size(self->dedup.pass->rows.output));
    return true;
}

static bool encode_rejected_rows(void *context, size_t worker, const sl_record **records, size_t count, sl_error *) {
    const sl_stream_checkpoint *self = context;
    for (size_t i = 0; i < count; i++) {
        const sl_version version = sl_decode_version(records[i]);
        sl_encode_version(&self->workers[worker].encoder, sl_record_get_key(records[i]), &version, 0, false);
    }
    return true;
}

static bool flush_rejected_rows(void *context, size_t worker, sl_error *err) {
    return sl_stream_checkpoint_flush(context, worker, SL_TEXT(""), err);
}

/* A row with an incomplete key is rejected, and sorts after every complete key. */
bool sl_stream_checkpoint_finish(sl_stream_checkpoint *self, sl_error *err) {
    const sl_deduplicator *dedup = &self->dedup;
    const sl_slice_consumer consumer = {.context = self,
                                        .process_slice = encode_rejected_rows,
                                        .emit_slice = flush_rejected_rows,
                                        .is_last_pass = true};
    return sl_sorter_drain(dedup->versions, &consumer, err) &&
           sl_checkpoint_write_read_sets(dedup->checkpoint, dedup->scanner, err) &&
           sl_checkpoint_finish(dedup->checkpoint, dedup->scanner, &dedup->pass->rows.file, err);
}

void sl_stream_checkpoint_free(sl_stream_checkpoint *self) {
    if (!self) return;
    for (size_t i = 0; i < self->dedup.run->thread_count; i++) sl_version_encoder_free(&self->workers[i].encoder);
    free(self->workers);
    sl_sorter_free(self->dedup.versions);
    free(self);
}
