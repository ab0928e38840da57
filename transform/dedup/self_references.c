#include "transform/dedup/self_references.h"

#include "base/memory.h"
#include "base/memory_limit.h"
#include "transform/dedup/key_group_iterator.h"

/* Values, links and candidates are numbered from 1, so that 0 is none. */
typedef struct {
    uint32_t provider_count;
    uint32_t first_link; /* the first link that references it */
} key_node;

/* One reference of one candidate. */
typedef struct {
    uint32_t referencing, referenced;
    uint32_t next_link;
} link;

/* The candidates of a key are adjacent, the newest first. */
typedef struct {
    uint64_t sequence;
    bool active, excluded, is_oldest;
} candidate;

typedef struct {
    sl_deduplicator *dedup;
    size_t reference_count;
    sl_buffer versions, name;
    sl_map ids;
    key_node *values;
    link *links;
    candidate *candidates;
    uint32_t *lost; /* queue of the values that have no provider left */
    size_t value_count, link_count, candidate_count, lost_count;
} graph;

static uint32_t intern_key(graph *g, size_t reference_index, sl_text key) {
    if (!key.len) return 0;
    g->name.len = 0;
    sl_buffer_add_byte(&g->name, (char)reference_index);
    sl_buffer_add_text(&g->name, key);
    const uint32_t id = sl_map_intern(&g->ids, sl_buffer_to_text(&g->name)) + 1;
    if (id == g->value_count) SL_APPEND(g->values, g->value_count)->provider_count = 0;
    return id;
}

static link *get_links(const graph *g, size_t id) { return &g->links[id * g->reference_count]; }

static void activate_candidate(graph *g, size_t id) {
    g->candidates[id].active = true;
    for (size_t i = 0; i < g->reference_count; i++) g->values[get_links(g, id)[i].referenced].provider_count++;
}

static void add_candidate(graph *g, const sl_version *version, bool last) {
    const sl_plan *plan = g->dedup->plan;
    *SL_APPEND(g->candidates, g->candidate_count) =
        (candidate){.sequence = version->header->sequence, .is_oldest = last};
    for (size_t i = 0; i < g->reference_count; i++) {
        /* load gives NULL to a generated id that finds no row. */
        const bool optional = plan->self_references[i].null_if_missing;
        const uint32_t referencing =
            optional ? 0 : intern_key(g, i, sl_version_get_field(version, sl_get_referencing_field(plan, i)));
        const uint32_t referenced = intern_key(g, i, sl_version_get_field(version, sl_get_referenced_field(plan, i)));
        *SL_APPEND(g->links, g->link_count) = (link){referencing, referenced, g->values[referencing].first_link};
        g->values[referencing].first_link = (uint32_t)g->link_count - 1;
    }
}

static bool add_key(void *context, size_t, const sl_key_group *group, sl_error *err) {
    graph *g = context;
    const size_t count = sl_list_candidates(g->dedup, group, &g->versions), newest = g->candidate_count;
    for (size_t i = 0; i < count; i++) add_candidate(g, &((const sl_version *)g->versions.data)[i], i + 1 == count);
    if (count) activate_candidate(g, newest);
    const size_t size = sl_map_get_memory_size(&g->ids) + g->value_count * sizeof *g->values +
                        g->link_count * sizeof *g->links + g->candidate_count * sizeof *g->candidates;
    return sl_check_unspillable_size(size, "the references to its own rows", g->dedup->plan->table->label, err);
}

static void exclude_candidate(graph *g, size_t id, size_t reference_index) {
    candidate *orphan = &g->candidates[id];
    if (orphan->excluded) return;
    orphan->excluded = true;
    sl_exclude_version(g->dedup, orphan->sequence,
                       (sl_violation){.kind = SL_FINDING_ORPHAN, .constraint_index = (uint32_t)reference_index});
    if (!orphan->active) return;
    size_t next = id;
    while (g->candidates[next].excluded && !g->candidates[next].is_oldest) next++;
    if (!g->candidates[next].excluded) activate_candidate(g, next);
    for (size_t i = 0; i < g->reference_count; i++) {
        const uint32_t referenced = get_links(g, id)[i].referenced;
        if (--g->values[referenced].provider_count == 0 && referenced) *SL_APPEND(g->lost, g->lost_count) = referenced;
    }
}

static void propagate_exclusions(graph *g) {
    for (uint32_t id = 1; id < g->value_count; id++)
        if (!g->values[id].provider_count) *SL_APPEND(g->lost, g->lost_count) = id;
    for (size_t i = 0; i < g->lost_count; i++) {
        const key_node lost = g->values[g->lost[i]];
        for (uint32_t link_id = lost.provider_count ? 0 : lost.first_link; link_id;
             link_id = g->links[link_id].next_link)
            exclude_candidate(g, link_id / g->reference_count, link_id % g->reference_count);
    }
}

bool sl_exclude_self_orphans(sl_deduplicator *dedup, sl_error *err) {
    graph g = {.dedup = dedup, .reference_count = dedup->plan->self_reference_count};
    if (!g.reference_count) return true;
    SL_APPEND(g.values, g.value_count)->provider_count = 0;
    SL_APPEND(g.candidates, g.candidate_count)->excluded = true;
    while (g.link_count < g.reference_count) SL_APPEND(g.links, g.link_count)->referencing = 0;
    const bool ok =
        sl_visit_key_groups(dedup, &(sl_key_group_visitor){.context = &g, .in_order = true, .visit = add_key}, err);
    if (ok) propagate_exclusions(&g);
    sl_buffer_free(&g.versions);
    sl_buffer_free(&g.name);
    sl_map_free(&g.ids);
    free(g.values);
    free(g.links);
    free(g.candidates);
    free(g.lost);
    return ok;
}
