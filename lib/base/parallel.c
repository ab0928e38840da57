#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/memory.h"

enum { MAX_POLL_COUNT = 1000 };

static atomic_bool stop_requested;

void sl_request_stop(void) { stop_requested = true; }

bool sl_check_interrupt(sl_error *err) {
    return !stop_requested || sl_fail(err, SL_BAD_ENVIRONMENT, "interrupted; the next run will finish the job");
}

typedef struct pipeline_state pipeline_state;

typedef struct {
    pipeline_state *state;
    size_t index;
    pthread_t thread;
} worker;

struct pipeline_state {
    const sl_pipeline *pipeline;
    worker *workers;
    pthread_mutex_t read_lock; /* guards the next four fields */
    size_t thread_count, started_count;
    uint64_t next_chunk;
    bool exhausted;
    pthread_mutex_t emit_lock; /* guards the remaining fields */
    pthread_cond_t emit_ready;
    _Atomic uint64_t next_to_emit, failed_chunk;
    sl_error *err;
};

static void *run_worker(void *argument);

static void record_failure(pipeline_state *state, uint64_t chunk_index, const sl_error *err) {
    pthread_mutex_lock(&state->emit_lock);
    if (chunk_index < state->failed_chunk) {
        state->failed_chunk = chunk_index;
        *state->err = *err;
    }
    pthread_cond_broadcast(&state->emit_ready);
    pthread_mutex_unlock(&state->emit_lock);
}

/* If the thread cannot be created, the pipeline continues with fewer workers. */
static void start_worker(pipeline_state *state) {
    worker *new_worker = &state->workers[state->started_count];
    *new_worker = (worker){.state = state, .index = state->started_count};
    if (pthread_create(&new_worker->thread, nullptr, run_worker, new_worker) == 0) state->started_count++;
    else state->thread_count = state->started_count;
}

static bool read_next_chunk(pipeline_state *state, size_t worker_index, uint64_t *chunk_index, sl_error *err) {
    bool has_chunk = false;
    pthread_mutex_lock(&state->read_lock);
    if (!state->exhausted && state->failed_chunk == UINT64_MAX) {
        *chunk_index = state->next_chunk++;
        if (!sl_check_interrupt(err) ||
            !state->pipeline->read_chunk(state->pipeline->context, worker_index, &has_chunk, err)) {
            record_failure(state, *chunk_index, err);
            has_chunk = false;
        }
    }
    state->exhausted = !has_chunk;
    if (has_chunk && state->started_count < state->thread_count) start_worker(state);
    pthread_mutex_unlock(&state->read_lock);
    return has_chunk;
}

/* Waits until all earlier chunks are emitted. Returns false if one of them failed. */
static bool wait_to_emit(pipeline_state *state, uint64_t chunk_index) {
    /* The next in line polls first: waking a thread takes about as long as emitting a chunk. */
    for (int i = 0; i < MAX_POLL_COUNT && state->next_to_emit + 1 == chunk_index; i++) sched_yield();
    pthread_mutex_lock(&state->emit_lock);
    while (state->next_to_emit != chunk_index && state->failed_chunk > chunk_index)
        pthread_cond_wait(&state->emit_ready, &state->emit_lock);
    pthread_mutex_unlock(&state->emit_lock);
    return state->next_to_emit == chunk_index;
}

static void finish_emit(pipeline_state *state) {
    pthread_mutex_lock(&state->emit_lock);
    state->next_to_emit++;
    pthread_cond_broadcast(&state->emit_ready);
    pthread_mutex_unlock(&state->emit_lock);
}

static void *run_worker(void *argument) {
    const worker *self = argument;
    pipeline_state *state = self->state;
    const sl_pipeline *pipeline = state->pipeline;
    sl_error err = {};
    uint64_t chunk_index = 0;
    while (read_next_chunk(state, self->index, &chunk_index, &err)) {
        bool ok = pipeline->process_chunk(pipeline->context, self->index, &err);
        if (ok && pipeline->emit_chunk) {
            if (!wait_to_emit(state, chunk_index)) break;
            ok = pipeline->emit_chunk(pipeline->context, self->index, &err);
            if (ok) finish_emit(state);
        }
        if (!ok) record_failure(state, chunk_index, &err);
    }
    return nullptr;
}

bool sl_pipeline_run(const sl_pipeline *pipeline, size_t thread_count, sl_error *err) {
    pipeline_state state = {.pipeline = pipeline,
                            .workers = sl_alloc(thread_count, sizeof(worker)),
                            .read_lock = PTHREAD_MUTEX_INITIALIZER,
                            .thread_count = thread_count,
                            .started_count = 1,
                            .emit_lock = PTHREAD_MUTEX_INITIALIZER,
                            .emit_ready = PTHREAD_COND_INITIALIZER,
                            .failed_chunk = UINT64_MAX,
                            .err = err};
    state.workers[0].state = &state;
    run_worker(&state.workers[0]);
    pthread_mutex_lock(&state.read_lock);
    state.exhausted = true;
    pthread_mutex_unlock(&state.read_lock);
    for (size_t i = 1; i < state.started_count; i++) pthread_join(state.workers[i].thread, nullptr);
    free(state.workers);
    return state.failed_chunk == UINT64_MAX;
}

typedef struct {
    sl_job_fn job;
    void *context;
    size_t next_index, count;
    size_t *job_indexes; /* current job of each worker */
} job_list;

static bool assign_job(void *context, size_t worker_index, bool *has_chunk, sl_error *) {
    job_list *jobs = context;
    *has_chunk = jobs->next_index < jobs->count;
    jobs->job_indexes[worker_index] = jobs->next_index++;
    return true;
}

static bool run_job(void *context, size_t worker_index, sl_error *err) {
    const job_list *jobs = context;
    return jobs->job(jobs->context, worker_index, jobs->job_indexes[worker_index], err);
}

bool sl_parallel_for(size_t count, size_t thread_count, sl_job_fn job, void *context, sl_error *err) {
    job_list jobs = {
        .job = job, .context = context, .count = count, .job_indexes = sl_alloc(thread_count, sizeof(size_t))};
    const sl_pipeline pipeline = {.context = &jobs, .read_chunk = assign_job, .process_chunk = run_job};
    const bool ok = sl_pipeline_run(&pipeline, SL_MIN(thread_count, count), err);
    free(jobs.job_indexes);
    return ok;
}
