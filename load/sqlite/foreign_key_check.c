#include <stdatomic.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/memory.h"
#include "load/sqlite/sqlite.h"

/* A hash set of a parent table's key hashes; 0 is an empty slot. */
typedef struct {
    uint64_t *slots;
    size_t capacity;
    sl_column_indexes columns; /* foreign key column indexes in the child's rows */
} key_set;

struct sl_fk_checker {
    const sl_bulk_copy *copy;
    key_set *sets;
    size_t count, free_size; /* free_size: bytes available for more sets */
    atomic_bool needs_full_check;
};

static inline uint64_t hash_value(uint64_t hash, const sl_sqlite_value *value) {
    return value->storage_class == SQLITE_TEXT
               ? XXH3_64bits_withSeed(value->text, value->len, hash)
               : XXH3_64bits_withSeed(&value->integer, sizeof value->integer, hash + value->storage_class);
}

static inline size_t get_home_slot(const key_set *set, uint64_t hash) {
    return (size_t)(((hash >> 32) * set->capacity) >> 32);
}

static inline uint64_t *find_slot(const key_set *set, uint64_t hash) {
    size_t index = get_home_slot(set, hash);
    while (set->slots[index] && set->slots[index] != hash)
        if (++index == set->capacity) index = 0;
    return &set->slots[index];
}

static bool add_keys(sl_warehouse *self, const char *sql, const key_set *set, sl_error *err) {
    sqlite3_stmt *statement = nullptr;
    int code = sqlite3_prepare_v2(sl_as_sqlite(self)->db, sql, -1, &statement, nullptr);
    while (statement && (code = sqlite3_step(statement)) == SQLITE_ROW) {
        uint64_t hash = 0;
        for (int i = 0; i < (int)set->columns.count; i++) {
            sl_sqlite_value value = {.storage_class = (uint32_t)sqlite3_column_type(statement, i)};
            if (value.storage_class == SQLITE_INTEGER) value.integer = sqlite3_column_int64(statement, i);
            if (value.storage_class == SQLITE_FLOAT) value.real = sqlite3_column_double(statement, i);
            if (value.storage_class == SQLITE_TEXT) {
                value.text = (const char *)sqlite3_column_text(statement, i);
                value.len = (uint32_t)sqlite3_column_bytes(statement, i);
            }
            hash = hash_value(hash, &value);
        }
        *find_slot(set, hash | 1) = hash | 1;
    }
    const bool ok = code == SQLITE_DONE || sl_sqlite_fail(self, err);
    sqlite3_finalize(statement);
    return ok;
}

static bool add_key_set(sl_warehouse *self, sl_fk_checker *fk_checker, const sl_foreign_key_info *reference,
                        sl_error *err) {
    key_set set = {};
    const char *row_count = nullptr;
    for (size_t i = 0; i < reference->child_columns.count; i++) {
        const int32_t index = sl_schema_find_column(fk_checker->copy->schema, reference->child_columns.items[i]);
        if (index < 0) fk_checker->needs_full_check = true;
        *SL_ARENA_APPEND(&self->arena, set.columns.items, set.columns.count) = (size_t)index;
    }
    if (!sl_query_cell(self, &row_count, err, "SELECT count(*) FROM %s", reference->parent)) return false;
    set.capacity = 2 * strtoull(row_count, nullptr, 10) + 1;
    const size_t size = set.capacity * sizeof *set.slots;
    if (size > fk_checker->free_size) fk_checker->needs_full_check = true;
    if (fk_checker->needs_full_check) return true;
    fk_checker->free_size -= size;
    set.slots = sl_pages_alloc_populated(size);
    *SL_APPEND(fk_checker->sets, fk_checker->count) = set;
    return add_keys(self,
                    sl_format(self, "SELECT %s FROM %s", sl_format_column_list(self, "", reference->parent_columns),
                              reference->parent),
                    &set, err);
}

sl_fk_checker *sl_fk_checker_create(sl_warehouse *self, const sl_bulk_copy *copy, sl_error *err) {
    const sl_table_info *info = &copy->target->info;
    sl_fk_checker *fk_checker = sl_alloc(1, sizeof *fk_checker);
    fk_checker->copy = copy;
    fk_checker->free_size = SL_MIN(self->options.resources.memory_budget / 2, (size_t)UINT32_MAX);
    for (size_t i = 0; i < info->reference_count && !fk_checker->needs_full_check; i++) {
        if (strcmp(info->references[i].child, info->full_name) != 0 ||
            add_key_set(self, fk_checker, &info->references[i], err))
            continue;
        sl_fk_checker_free(fk_checker);
        return nullptr;
    }
    return fk_checker;
}

void sl_fk_checker_check_rows(sl_fk_checker *fk_checker, const sl_sqlite_value *cells, size_t row_count) {
    const size_t stride = fk_checker->copy->schema.count;
    uint64_t hashes[SL_BATCH_ROWS];
    for (size_t i = 0; i < fk_checker->count && !fk_checker->needs_full_check; i++) {
        const key_set *set = &fk_checker->sets[i];
        size_t count = 0;
        for (size_t row = 0; row < row_count; row++) {
            uint64_t hash = 0;
            size_t index = 0;
            for (; index < set->columns.count &&
                   cells[row * stride + set->columns.items[index]].storage_class != SQLITE_NULL;
                 index++)
                hash = hash_value(hash, &cells[row * stride + set->columns.items[index]]);
            if (index < set->columns.count) continue; /* a key with a NULL references no row */
            hashes[count++] = hash | 1;
            __builtin_prefetch(&set->slots[get_home_slot(set, hash)]);
        }
        for (size_t row = 0; row < count; row++)
            if (!*find_slot(set, hashes[row])) fk_checker->needs_full_check = true;
    }
}

bool sl_fk_checker_finish(sl_warehouse *self, const sl_fk_checker *fk_checker, sl_error *err) {
    const char *parent = nullptr;
    if (!fk_checker->needs_full_check) return true;
    return sl_query_cell(self, &parent, err, "SELECT parent FROM pragma_foreign_key_check(%s) LIMIT 1",
                         sl_quote_literal(self, fk_checker->copy->target->table->label)) &&
           (!parent ||
            sl_warehouse_fail(self, SL_ROW_ERROR_UNIDENTIFIED, "FOREIGN KEY constraint failed", parent, err));
}

void sl_fk_checker_free(sl_fk_checker *fk_checker) {
    if (!fk_checker) return;
    for (size_t i = 0; i < fk_checker->count; i++)
        sl_pages_free(fk_checker->sets[i].slots, fk_checker->sets[i].capacity * sizeof(uint64_t));
    free(fk_checker->sets);
    free(fk_checker);
}
