#include "overlap/overlap.h"

#include <math.h>

#include "base/memory.h"
#include "hash/hash_map.h"
#include "overlap/shared_rows.h"

enum { MIN_SHARED_ROW_COUNT = 3 };

struct sl_overlap_finder {
    sl_row_sequences sequences;
};

/* Estimates the probability that two rows are equal by chance, from the rows that files repeat within themselves. */
typedef struct {
    double repeated_count, pair_count;
} collision_stats;

typedef struct {
    const sl_row_sequences *sequences;
    sl_overlap_result *results; /* root_index is a parent in a union-find forest until the end */
    uint32_t *contained_by;     /* by root: the last file that has one of its set in full; 0 if there is none */
    collision_stats collisions; /* of the first `counted_file_count` files */
    size_t counted_file_count;
} classifier;

sl_overlap_finder *sl_overlap_finder_new(sl_overlap_options options) {
    sl_overlap_finder *finder = sl_alloc(1, sizeof *finder);
    sl_row_sequences_init(&finder->sequences, options);
    return finder;
}

void sl_overlap_start_file(sl_overlap_finder *finder, uint32_t name_id, bool may_be_truncated) {
    sl_row_sequences *sequences = &finder->sequences;
    *SL_APPEND(sequences->files, sequences->file_count) =
        (sl_row_sequence){.name_id = name_id, .may_be_truncated = may_be_truncated, .offset = sequences->row_count};
}

bool sl_overlap_add_rows(sl_overlap_finder *finder, const uint64_t *hashes, size_t count, sl_error *err) {
    return sl_row_sequences_append(&finder->sequences, hashes, count, err);
}

void sl_overlap_finder_free(sl_overlap_finder *finder) {
    if (finder) sl_row_sequences_free(&finder->sequences);
    free(finder);
}

static uint32_t find_root(sl_overlap_result *results, uint32_t index) {
    while (results[index].root_index != index)
        index = results[index].root_index = results[results[index].root_index].root_index;
    return index;
}

static collision_stats add_collisions(collision_stats sum, const sl_row_sequence *file) {
    const double run_count = (double)file->run_count;
    return (collision_stats){sum.repeated_count + (double)file->repeated_count,
                             sum.pair_count + run_count * run_count / 2};
}

/* Rows in any order are beyond chance if they are all of one file, or far more than the Poisson mean. */
static bool is_beyond_chance(const classifier *c, const sl_file_pair *pair) {
    if (pair->flags & SL_SHARES_RANGE) return true;
    if (pair->row_count < 2) return false;
    const sl_row_sequence *earlier = &c->sequences->files[pair->earlier_index],
                          *later = &c->sequences->files[pair->later_index];
    const collision_stats own = add_collisions(add_collisions((collision_stats){}, earlier), later);
    const double mean =
        (double)earlier->run_count * (double)later->run_count *
        fmax(own.repeated_count / own.pair_count, c->collisions.repeated_count / c->collisions.pair_count);
    const bool is_whole_file = pair->row_count == SL_MIN(earlier->run_count, later->run_count);
    return (double)pair->row_count >= MIN_SHARED_ROW_COUNT - is_whole_file + 2 * mean + 3 * sqrt(mean);
}

/* Whether the pair has one of `flags`, and its earlier file's rows count. */
static bool is_original(const classifier *c, const sl_file_pair *pair, uint32_t flags) {
    return pair->flags & flags && c->results[pair->earlier_index].relation != SL_FILE_AMBIGUOUS;
}

static bool has_original(const classifier *c, const sl_file_pair *pairs, size_t count, uint32_t flags) {
    for (size_t i = 0; i < count; i++)
        if (is_original(c, &pairs[i], flags)) return true;
    return false;
}

/* Returns the last pair that makes the later file ambiguous, or NULL. Rows that it shares with another version or a
 * duplicate of a file that it contains do not. */
static const sl_file_pair *find_ambiguous_pair(classifier *c, const sl_file_pair *pairs, size_t count,
                                               uint32_t containment) {
    const uint32_t later_index = pairs->later_index, own_root = find_root(c->results, later_index);
    for (const sl_file_pair *pair = pairs + count; pair-- > pairs;) {
        const uint32_t root = find_root(c->results, pair->earlier_index);
        if (root == own_root || !is_original(c, pair, containment)) continue;
        if (c->sequences->options.duplicates_are_ambiguous) return pair;
        c->contained_by[root] = later_index;
    }
    if (has_original(c, pairs, count, SL_IS_COPY)) return nullptr;
    for (const sl_file_pair *pair = pairs + count; pair-- > pairs;) {
        const uint32_t root = find_root(c->results, pair->earlier_index);
        if (root != own_root && c->contained_by[root] != later_index && !(pair->flags & containment) &&
            is_beyond_chance(c, pair))
            return pair;
    }
    return nullptr;
}

static void classify_file(void *context, const sl_file_pair *pairs, size_t count) {
    classifier *c = context;
    sl_overlap_result *result = &c->results[pairs->later_index];
    while (c->counted_file_count <= pairs->later_index)
        c->collisions = add_collisions(c->collisions, &c->sequences->files[c->counted_file_count++]);

    /* A file of one run is inside another by chance, unless that one has further files in full. */
    uint32_t containment = SL_CONTAINS_FILE;
    for (size_t i = 0; i < count; i++)
        if (is_original(c, &pairs[i], SL_CONTAINS_FILE) &&
            find_root(c->results, pairs[i].earlier_index) != find_root(c->results, pairs->later_index))
            containment |= SL_CONTAINS_RUN;
    const sl_file_pair *ambiguous = find_ambiguous_pair(c, pairs, count, containment);
    if (ambiguous) *result = (sl_overlap_result){SL_FILE_AMBIGUOUS, ambiguous->earlier_index, result->root_index};
    for (const sl_file_pair *pair = pairs + count; !ambiguous && pair-- > pairs;) {
        const uint32_t root = find_root(c->results, pair->earlier_index),
                       own_root = find_root(c->results, pair->later_index);
        if (root == own_root || !is_original(c, pair, containment)) continue;
        c->results[SL_MAX(root, own_root)].root_index = SL_MIN(root, own_root);
        if (result->relation == SL_FILE_INDEPENDENT) result->earlier_index = pair->earlier_index;
        result->relation = SL_FILE_DUPLICATE;
    }
}

bool sl_overlap_classify_files(sl_overlap_finder *finder, sl_overlap_result *results, sl_error *err) {
    sl_row_sequences *sequences = &finder->sequences;
    sl_map first_versions = {};
    for (uint32_t i = 0; i < sequences->file_count; i++) {
        const sl_text name = sl_make_text((const char *)&sequences->files[i].name_id, sizeof(uint32_t));
        sl_map_add(&first_versions, name, sl_make_text((const char *)&i, sizeof i));
        results[i] = (sl_overlap_result){.root_index = sl_map_get_id(sl_map_find(&first_versions, name))};
    }
    sl_map_free(&first_versions);
    classifier c = {
        .sequences = sequences, .results = results, .contained_by = sl_alloc(sequences->file_count, sizeof(uint32_t))};
    const bool ok = sl_find_shared_rows(sequences, classify_file, &c, err);
    for (uint32_t i = 0; i < sequences->file_count; i++) results[i].root_index = find_root(results, i);
    free(c.contained_by);
    return ok;
}
