/* parallel.h: an order-preserving parallel pipeline over chunks.
 * Each worker repeats read_chunk, process_chunk, emit_chunk. read_chunk is serialized, process_chunk runs concurrently,
 * and emit_chunk is serialized in read order, so results never depend on the thread count. */
#pragma once
#include <stddef.h>

#include "base/error.h"

typedef struct {
    void *context;
    /* Sets *has_chunk to false at end of input. `worker_index` is below `thread_count` and indexes the caller's
     * per-worker state. */
    bool (*read_chunk)(void *context, size_t worker_index, bool *has_chunk, sl_error *err);
    bool (*process_chunk)(void *context, size_t worker_index, sl_error *err);
    bool (*emit_chunk)(void *context, size_t worker_index, sl_error *err); /* may be NULL */
} sl_pipeline;

/* The calling thread is worker 0; each chunk read starts one more worker, up to `thread_count`. On failure, *err is the
 * error of the earliest failed chunk. */
[[nodiscard]] bool sl_pipeline_run(const sl_pipeline *pipeline, size_t thread_count, sl_error *err);

/* sl_parallel_for calls the job once for each `job_index` from 0 to count - 1, in any order. */
typedef bool (*sl_job_fn)(void *context, size_t worker_index, size_t job_index, sl_error *err);
[[nodiscard]] bool sl_parallel_for(size_t count, size_t thread_count, sl_job_fn job, void *context, sl_error *err);

/* Async-signal-safe. Every pipeline then fails at its next chunk. */
void sl_request_stop(void);
/* Returns false and sets *err if a stop was requested. For long loops outside a pipeline. */
[[nodiscard]] bool sl_check_interrupt(sl_error *err);
