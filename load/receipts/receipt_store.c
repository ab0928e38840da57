#include "load/receipts/receipt_store.h"

#include <inttypes.h>
#include <jansson.h>

#include "base/memory.h"

enum { FORMAT_VERSION = 2 };
#define LOADS_TABLE SL_INTERNAL_PREFIX "loads"
#define ROWS_TABLE SL_INTERNAL_PREFIX "rows"
constexpr size_t LOG_BLOCK_SIZE = 512 * SL_KIB;

static bool fail_corrupt_receipt(const sl_receipt_store *store, const char *table, sl_error *err) {
    sl_error_set(err, SL_BAD_ENVIRONMENT, "%s: the record of what table %s received is corrupt",
                 store->warehouse->display_name, table);
    return sl_fail_hint(err, "Run: DELETE FROM %s; DELETE FROM %s; The next load then compares every row.",
                        store->loads_table, store->rows_table);
}

static bool parse_names(const json_t *list, sl_arena *arena, sl_names *out) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i));
        if (!name) return false;
        sl_names_add(out, sl_arena_copy_string(arena, name), arena);
    }
    return json_is_array(list);
}

/* Format version 1 has none of these fields, and its loads deleted nothing without --prune. */
static bool parse_deletion_state(json_t *json, sl_arena *arena, sl_receipt *out) {
    const char *first = nullptr, *last = nullptr, *keys = nullptr;
    json_t *sourced = nullptr;
    json_int_t unconfirmed_count = (json_int_t)out->stale_count;
    int is_unconfirmed = 0, has_unconfirmed_keyless = out->stale_keyless_count > 0;
    const bool ok =
        !json || (json_unpack(json, "{s[ss] so sb sb sI s?s}", "staging", &first, &last, "sourced", &sourced,
                              "unconfirmed", &is_unconfirmed, "unconfirmed_keyless", &has_unconfirmed_keyless,
                              "unconfirmed_rows", &unconfirmed_count, "keys", &keys) == 0 &&
                  sl_digest_parse(first, &out->revision.first) && sl_digest_parse(last, &out->revision.last) &&
                  parse_names(sourced, arena, &out->layout.sourced));
    out->is_unconfirmed = is_unconfirmed;
    out->has_unconfirmed_keyless = has_unconfirmed_keyless;
    out->unconfirmed_count = (uint64_t)unconfirmed_count;
    out->stale_keys = keys ? sl_arena_copy_string(arena, keys) : nullptr;
    return ok;
}

static bool parse_receipt(const char *text, sl_arena *arena, sl_receipt *out) {
    json_t *root = text ? json_loads(text, 0, nullptr) : nullptr, *key, *identity_columns, *latest, *pivot;
    const char *file, *rules, *change_token;
    json_int_t row_count, stale_count, stale_keyless_count, fingerprint_count, block_count, ordered_count;
    bool ok = root &&
              json_unpack(root, "{ss ss ss so so so so sI sI sI sI sI sI}", "file", &file, "rules", &rules, "stamp",
                          &change_token, "key", &key, "whole", &identity_columns, "latest", &latest, "pivot", &pivot,
                          "rows", &row_count, "left", &stale_count, "counted_left", &stale_keyless_count, "entries",
                          &fingerprint_count, "blocks", &block_count, "ordered", &ordered_count) == 0 &&
              sl_digest_parse(file, &out->file_digest) && sl_digest_parse(rules, &out->rules_digest) &&
              parse_names(key, arena, &out->layout.key) &&
              parse_names(identity_columns, arena, &out->layout.identity_columns) &&
              parse_names(latest, arena, &out->layout.latest) && parse_names(pivot, arena, &out->layout.pivot);
    if (ok) {
        out->change_token = sl_arena_copy_string(arena, change_token);
        const char *text_format = json_string_value(json_object_get(root, "text_format"));
        out->text_format = text_format ? sl_arena_copy_string(arena, text_format) : "";
        out->row_count = (uint64_t)row_count;
        out->stale_count = (uint64_t)stale_count;
        out->stale_keyless_count = (uint64_t)stale_keyless_count;
        out->fingerprint_count = (uint64_t)fingerprint_count;
        out->block_count = (uint64_t)block_count;
        out->ordered_count = (uint64_t)ordered_count;
        out->stale_fingerprint_count = (uint64_t)json_integer_value(json_object_get(root, "stale_entries"));
        ok = parse_deletion_state(json_object_get(root, "deletion"), arena, out);
    }
    json_decref(root);
    return ok;
}

static json_t *names_to_json(sl_names names) {
    json_t *list = json_array();
    for (size_t i = 0; i < names.count; i++) json_array_append_new(list, json_string(names.items[i]));
    return list;
}

static const char *format_receipt(const sl_receipt *receipt, sl_arena *arena) {
    const sl_receipt_layout *layout = &receipt->layout;
    json_t *root = json_pack(
        "{ss ss ss so so so so sI sI sI sI sI sI}", "file", sl_digest_format(receipt->file_digest).text, "rules",
        sl_digest_format(receipt->rules_digest).text, "stamp", receipt->change_token, "key", names_to_json(layout->key),
        "whole", names_to_json(layout->identity_columns), "latest", names_to_json(layout->latest), "pivot",
        names_to_json(layout->pivot), "rows", (json_int_t)receipt->row_count, "left", (json_int_t)receipt->stale_count,
        "counted_left", (json_int_t)receipt->stale_keyless_count, "entries", (json_int_t)receipt->fingerprint_count,
        "blocks", (json_int_t)receipt->block_count, "ordered", (json_int_t)receipt->ordered_count);
    json_object_set_new(root, "deletion",
                        json_pack("{s[ss] so sb sb sI so*}", "staging", sl_digest_format(receipt->revision.first).text,
                                  sl_digest_format(receipt->revision.last).text, "sourced",
                                  names_to_json(layout->sourced), "unconfirmed", receipt->is_unconfirmed,
                                  "unconfirmed_keyless", receipt->has_unconfirmed_keyless, "unconfirmed_rows",
                                  (json_int_t)receipt->unconfirmed_count, "keys", json_string(receipt->stale_keys)));
    if (*receipt->text_format) json_object_set_new(root, "text_format", json_string(receipt->text_format));
    if (receipt->stale_fingerprint_count)
        json_object_set_new(root, "stale_entries", json_integer((json_int_t)receipt->stale_fingerprint_count));
    char *text = json_dumps(root, JSON_COMPACT);
    if (!text) sl_out_of_memory();
    const char *copy = sl_arena_copy_string(arena, text);
    free(text);
    json_decref(root);
    return copy;
}

static bool read_receipts(sl_receipt_store *store, sl_error *err) {
    sl_warehouse *w = store->warehouse;
    const char *max_version = nullptr;
    if (!sl_query_cell(w, &max_version, err, "SELECT coalesce(max(version), 0) FROM %s", store->loads_table))
        return false;
    const int64_t version = strtoll(max_version, nullptr, 10);
    if (version > FORMAT_VERSION) {
        sl_error_set(err, SL_BAD_SETUP,
                     "%s was loaded by a newer Sluice: %s has version %" PRId64 ", and this one reads %d",
                     w->display_name, store->loads_table, version, FORMAT_VERSION);
        return sl_fail_hint(err, "Upgrade Sluice.");
    }
    sl_result_set result;
    if (!sl_query_format(w, &result, err, "SELECT id, project, table_name, receipt FROM %s ORDER BY id",
                         store->loads_table))
        return false;
    for (size_t i = 0; i < result.row_count; i++) {
        const char **row = result.rows[i];
        sl_receipt *receipt = SL_ARENA_APPEND(&w->arena, store->receipts, store->count);
        *receipt = (sl_receipt){.id = strtoll(row[0], nullptr, 10), .project_id = row[1], .table = row[2]};
        store->last_id = receipt->id;
        if (!parse_receipt(row[3], &w->arena, receipt)) return fail_corrupt_receipt(store, row[2], err);
    }
    return true;
}

bool sl_receipt_store_open(sl_receipt_store *store, sl_warehouse *w, const sl_targets *targets, sl_error *err) {
    const char *prefix = nullptr, *rows_prefix = nullptr;
    bool rows_exist = false;
    *store = (sl_receipt_store){};
    if (!w->ops->find_internal_table(w, LOADS_TABLE, targets, &prefix, &store->exists, err) ||
        !w->ops->find_internal_table(w, ROWS_TABLE, targets, &rows_prefix, &rows_exist, err))
        return false;
    if (!prefix || !rows_prefix) return true;
    store->warehouse = w;
    store->loads_table = sl_format(w, "%s" LOADS_TABLE, prefix);
    store->rows_table = sl_format(w, "%s" ROWS_TABLE, rows_prefix);
    if (store->exists && !read_receipts(store, err)) return false;
    if (store->exists == rows_exist) return true;
    sl_error_set(err, SL_BAD_ENVIRONMENT, "%s has only one of the tables " LOADS_TABLE " and " ROWS_TABLE,
                 w->display_name);
    return sl_fail_hint(err, "Run: DROP TABLE %s; The next load then compares every row.",
                        rows_exist ? store->rows_table : store->loads_table);
}

static bool append_block(void *log, const sl_text *cells, size_t, sl_error *err) {
    sl_buffer *tail = &((sl_spool *)log)->tail;
    const size_t start = tail->len;
    sl_buffer_add(tail, cells[0].data, cells[0].len - cells[0].len % sizeof(sl_row_fingerprint));
    sl_swap_fingerprint_byte_order(&(sl_buffer){.data = tail->data + start, .len = tail->len - start});
    return sl_spool_flush(log, err);
}

static bool check_size(const sl_receipt_store *store, const sl_receipt *receipt, uint64_t size, uint64_t expected_count,
                       sl_error *err) {
    return size == expected_count * sizeof(sl_row_fingerprint) || fail_corrupt_receipt(store, receipt->table, err);
}

static bool read_blocks(const sl_receipt_store *store, int64_t id, sl_spool *out, sl_error *err) {
    sl_warehouse *w = store->warehouse;
    const char *sql =
        sl_format(w, "SELECT entries FROM %s WHERE load_id = %" PRId64 " ORDER BY block", store->rows_table, id);
    return w->ops->select(w, sql, &(sl_row_visitor){.visit_row = append_block, .context = out, .is_binary = true}, err);
}

bool sl_receipt_store_read_log(const sl_receipt_store *store, const sl_receipt *receipt, sl_spool *out, sl_error *err) {
    return read_blocks(store, receipt->id, out, err) &&
           check_size(store, receipt, sl_spool_get_size(out), receipt->fingerprint_count, err);
}

bool sl_receipt_store_check_log(const sl_receipt_store *store, const sl_receipt *receipt, sl_error *err) {
    const char *size = nullptr;
    return sl_query_cell(store->warehouse, &size, err,
                         "SELECT coalesce(sum(length(entries)), 0) FROM %s WHERE load_id = %" PRId64, store->rows_table,
                         receipt->id) &&
           check_size(store, receipt, strtoull(size, nullptr, 10), receipt->fingerprint_count, err);
}

bool sl_receipt_store_read_stale_rows(const sl_receipt_store *store, const sl_receipt *receipt, sl_spool *out,
                                      sl_error *err) {
    return !receipt->stale_fingerprint_count ||
           (read_blocks(store, -receipt->id, out, err) &&
            check_size(store, receipt, sl_spool_get_size(out), receipt->stale_fingerprint_count, err));
}

static bool create_tables(sl_receipt_store *store, sl_error *err) {
    sl_warehouse *w = store->warehouse;
    const sl_warehouse_ops *ops = w->ops;
    store->exists = true;
    return sl_execute_format(w, err,
                             "CREATE TABLE %s (id integer PRIMARY KEY, version integer NOT NULL, project text NOT "
                             "NULL, table_name text NOT NULL, loaded_at text NOT NULL, receipt text NOT NULL);"
                             "CREATE TABLE %s (load_id integer NOT NULL, block integer NOT NULL, entries %s NOT "
                             "NULL, PRIMARY KEY (load_id, block))",
                             store->loads_table, store->rows_table, ops->blob_type) &&
           (!ops->blob_storage ||
            sl_execute_format(w, err, "ALTER TABLE %s ALTER entries %s", store->rows_table, ops->blob_storage));
}

/* Numbers the blocks from *block_count + 1, and updates that count. */
static bool append_blocks(const sl_receipt_store *store, int64_t id, const sl_spool *log, uint64_t *block_count,
                          sl_error *err) {
    sl_warehouse *w = store->warehouse;
    sl_buffer block = {};
    size_t block_index = 0;
    bool ok = true;
    while (ok && (ok = sl_spool_read(log, &block_index, LOG_BLOCK_SIZE, &block, err)) && block.len) {
        const sl_text bytes = sl_buffer_to_text(&block);
        const char *sql =
            sl_format(w, "INSERT INTO %s VALUES (%" PRId64 ", %" PRIu64 ", $1)", store->rows_table, id, ++*block_count);
        sl_swap_fingerprint_byte_order(&block);
        ok = w->ops->execute(w, sql, &bytes, nullptr, err);
    }
    sl_buffer_free(&block);
    return ok;
}

static bool delete_blocks(const sl_receipt_store *store, int64_t id, sl_error *err) {
    return sl_execute_format(store->warehouse, err, "DELETE FROM %s WHERE load_id = %" PRId64, store->rows_table, id);
}

static bool replace_stale_rows(const sl_receipt_store *store, sl_receipt *receipt, const sl_spool *stale_rows,
                               sl_error *err) {
    receipt->stale_fingerprint_count = sl_spool_get_size(stale_rows) / sizeof(sl_row_fingerprint);
    return delete_blocks(store, -receipt->id, err) &&
           append_blocks(store, -receipt->id, stale_rows, &(uint64_t){}, err);
}

bool sl_receipt_store_write(sl_receipt_store *store, sl_receipt *receipt, const sl_spool *log, bool rewrite,
                            const sl_spool *stale_rows, sl_error *err) {
    sl_warehouse *w = store->warehouse;
    if (!store->exists && !create_tables(store, err)) return false;
    if (!receipt->id) receipt->id = ++store->last_id;
    if (rewrite) {
        receipt->fingerprint_count = receipt->block_count = 0;
        if (!delete_blocks(store, receipt->id, err)) return false;
    }
    receipt->fingerprint_count += sl_spool_get_size(log) / sizeof(sl_row_fingerprint);
    return append_blocks(store, receipt->id, log, &receipt->block_count, err) &&
           (!stale_rows || replace_stale_rows(store, receipt, stale_rows, err)) &&
           sl_execute_format(w, err,
                             "DELETE FROM %s WHERE id = %" PRId64 "; INSERT INTO %s VALUES (%" PRId64
                             ", %d, %s, %s, CAST(CURRENT_TIMESTAMP AS text), %s)",
                             store->loads_table, receipt->id, store->loads_table, receipt->id, FORMAT_VERSION,
                             sl_quote_literal(w, receipt->project_id), sl_quote_literal(w, receipt->table),
                             sl_quote_literal(w, format_receipt(receipt, &w->arena)));
}

bool sl_receipt_store_delete(const sl_receipt_store *store, const char *table, sl_error *err) {
    sl_warehouse *w = store->warehouse;
    for (size_t i = 0; i < store->count; i++) {
        const int64_t id = store->receipts[i].id;
        if (strcmp(store->receipts[i].table, table) == 0 &&
            !(delete_blocks(store, id, err) && delete_blocks(store, -id, err) &&
              sl_execute_format(w, err, "DELETE FROM %s WHERE id = %" PRId64, store->loads_table, id)))
            return false;
    }
    return true;
}
