#include "transform/report/finding_groups.h"

#include "base/memory.h"
#include "base/utf8.h"
#include "json/write.h"

enum {
    STATUS_COUNT = SL_STATUS_ACCEPTED + 1,
    MESSAGES_PER_RULE = 8, /* groups for one rule on one column */
    /* Every unresolved finding is an example, up to these totals. */
    MAX_SEARCHABLE_COUNT = 100000,
    MAX_SEARCHABLE_BYTES = 16 << 20,
    /* Of other findings, each group and status keeps a sample, which is small once all samples have MAX_SAMPLE_BYTES.
     */
    SAMPLE_SIZE = 200,
    SMALL_SAMPLE_SIZE = 3,
    MAX_SAMPLE_BYTES = 1 << 20,
    CELL_BYTES = 4096, /* over the limit of a finding's value, and of a key in a PostgreSQL index */
    SENTENCE_BYTES = 1000,
    CACHE_BITS = 10,
};

/* JSON text, because a json_t for each cell would cost more than the rest of the reports. */
typedef struct {
    sl_buffer json;
    const char *last_file;
} example_list;

typedef struct {
    json_t *cause;
    bool mixed; /* of messages */
    uint64_t counts[STATUS_COUNT];
    example_list examples[STATUS_COUNT];
} group;

/* Avoids hashing the texts of a cause for each of its findings. */
typedef struct {
    sl_cause cause;
    size_t group_id; /* from 1 */
} cached_cause;

struct sl_finding_groups {
    group *items;
    size_t count, searchable_count, searchable_bytes, sample_bytes;
    json_t *ids;      /* of groups, by the digest of their cause */
    json_t *messages; /* how many groups a rule has, by its digest */
    cached_cause recent[1 << CACHE_BITS];
};

json_t *sl_make_json_excerpt(sl_text text, size_t max_size) {
    const sl_text shown = sl_text_truncate(text, max_size);
    sl_buffer valid = {};
    for (size_t offset = 0; offset < shown.len;) {
        int32_t code;
        const uint32_t len = sl_utf8_decode(shown.data + offset, shown.len - offset, &code);
        sl_buffer_add_text(&valid, len > 0 ? sl_make_text(shown.data + offset, (size_t)len) : SL_TEXT("\uFFFD"));
        offset += len > 0 ? (size_t)len : 1;
    }
    if (shown.len < text.len) sl_buffer_add_string(&valid, "…");
    json_t *string = json_stringn_nocheck(sl_buffer_to_text(&valid).data, valid.len);
    sl_buffer_free(&valid);
    return string;
}

static json_t *make_sentence(const char *text) {
    return sl_make_json_excerpt(sl_text_from_cstr(text ? text : ""), SENTENCE_BYTES);
}

sl_finding_groups *sl_finding_groups_new(void) {
    sl_finding_groups *groups = sl_alloc(1, sizeof *groups);
    groups->ids = json_object();
    groups->messages = json_object();
    return groups;
}

static size_t get_number(const json_t *map, sl_digest key) {
    return (size_t)json_integer_value(json_object_get(map, sl_digest_format(key).text));
}

static void set_number(json_t *map, sl_digest key, size_t number) {
    json_object_set_new(map, sl_digest_format(key).text, json_integer((json_int_t)number));
}

static size_t add_group(sl_finding_groups *groups, const sl_cause *cause, sl_digest key, bool mixed) {
    static const char *const actions[] = {
        [SL_REJECTED] = "rejected", [SL_HELD] = "held", [SL_NULLED] = "nulled", [SL_WARNED] = "warned"};
    group *added = SL_APPEND(groups->items, groups->count);
    added->mixed = mixed;
    added->cause = json_pack("{ss so so so so so so}", "action", actions[cause->action], "table",
                             make_sentence(cause->table), "rule", make_sentence(cause->rule), "column",
                             make_sentence(cause->column), "parent", make_sentence(cause->parent), "message",
                             make_sentence(mixed ? "" : cause->message), "fix", make_sentence(mixed ? "" : cause->fix));
    set_number(groups->ids, key, groups->count);
    return groups->count;
}

static size_t find_group(sl_finding_groups *groups, const sl_cause *cause) {
    sl_digest rule = sl_compute_digest(&cause->action, sizeof cause->action);
    const char *const parts[] = {cause->table, cause->rule, cause->column, cause->parent};
    for (size_t i = 0; i < SL_COUNT(parts); i++) rule = sl_digest_combine_string(rule, parts[i]);
    const sl_digest message_digest =
        sl_digest_combine_string(sl_digest_combine_string(rule, cause->message), cause->fix);

    size_t number = get_number(groups->ids, message_digest);
    if (!number) number = get_number(groups->ids, rule);
    if (number) return number;
    const size_t messages = get_number(groups->messages, rule);
    set_number(groups->messages, rule, messages + 1);
    const bool mixed = messages == MESSAGES_PER_RULE;
    return add_group(groups, cause, mixed ? rule : message_digest, mixed);
}

static group *get_group(sl_finding_groups *groups, const sl_cause *cause) {
    cached_cause *recent = &groups->recent[(uint64_t)(uintptr_t)cause * 0x9E3779B97F4A7C15U >> (64 - CACHE_BITS)];
    const sl_cause *known = &recent->cause;
    if (!recent->group_id || known->action != cause->action || known->table != cause->table ||
        known->rule != cause->rule || known->column != cause->column || known->message != cause->message ||
        known->fix != cause->fix || known->parent != cause->parent)
        *recent = (cached_cause){*cause, find_group(groups, cause)};
    return &groups->items[recent->group_id - 1];
}

static void add_json_string(sl_buffer *out, sl_text text) {
    if (!text.len) {
        sl_buffer_add_string(out, "\"\"");
    } else if (text.len <= CELL_BYTES && !memchr(text.data, '\0', text.len) &&
               (sl_text_is_ascii(text) || sl_is_valid_utf8(text))) {
        sl_json_add_string(out, text);
    } else {
        json_t *excerpt = sl_make_json_excerpt(text, CELL_BYTES);
        const size_t size = json_dumpb(excerpt, nullptr, 0, JSON_ENCODE_ANY);
        out->len += json_dumpb(excerpt, sl_buffer_reserve(out, size), size, JSON_ENCODE_ANY);
        json_decref(excerpt);
    }
}

static void add_text_element(sl_buffer *out, sl_text text) {
    sl_buffer_add_byte(out, ',');
    add_json_string(out, text);
}

static void add_line_element(sl_buffer *out, int64_t line) {
    sl_buffer_add_byte(out, ',');
    sl_buffer_set_end(out, sl_format_unsigned(sl_buffer_reserve(out, 20), (uint64_t)line));
}

/* Returns the size of the example in the page, where each "<" is escaped in 6 bytes. */
static size_t add_example(example_list *list, const sl_finding *finding, bool has_own_message) {
    sl_buffer *out = &list->json;
    const size_t old_len = out->len;
    sl_buffer_add_string(out, old_len ? ",[" : "[");
    if (old_len && strcmp(finding->file, list->last_file) == 0) sl_buffer_add_byte(out, '0');
    else add_json_string(out, sl_text_from_cstr(finding->file));
    list->last_file = finding->file;
    add_line_element(out, finding->line);
    add_text_element(out, finding->value);
    add_text_element(out, finding->key);
    if (finding->detail.len || has_own_message) {
        add_text_element(out, finding->detail);
        add_text_element(out, sl_text_from_cstr(finding->parent_file ? finding->parent_file : ""));
        add_line_element(out, finding->parent_line);
    }
    if (has_own_message) {
        add_text_element(out, sl_text_from_cstr(finding->cause->message));
        add_text_element(out, sl_text_from_cstr(finding->cause->fix));
    }
    sl_buffer_add_byte(out, ']');
    size_t size = out->len - old_len;
    for (size_t i = old_len; i < out->len; i++) size += out->data[i] == '<' ? 5 : 0;
    return size;
}

void sl_finding_groups_add(sl_finding_groups *groups, const sl_finding *finding) {
    group *found = get_group(groups, finding->cause);
    example_list *list = &found->examples[finding->status];
    const uint64_t index = found->counts[finding->status]++;
    if (sl_is_unresolved(finding) && groups->searchable_count < MAX_SEARCHABLE_COUNT &&
        groups->searchable_bytes < MAX_SEARCHABLE_BYTES) {
        groups->searchable_count++;
        groups->searchable_bytes += add_example(list, finding, found->mixed);
    } else if (index < (groups->sample_bytes < MAX_SAMPLE_BYTES ? SAMPLE_SIZE : SMALL_SAMPLE_SIZE)) {
        groups->sample_bytes += add_example(list, finding, found->mixed);
    }
}

json_t *sl_finding_groups_to_json(const sl_finding_groups *groups) {
    json_t *list = json_array();
    for (size_t i = 0; i < groups->count; i++) {
        json_t *object = json_copy(groups->items[i].cause), *counts = json_array();
        for (size_t status = 0; status < STATUS_COUNT; status++)
            json_array_append_new(counts, json_integer((json_int_t)groups->items[i].counts[status]));
        json_object_set_new(object, "counts", counts);
        json_array_append_new(list, object);
    }
    return list;
}

void sl_finding_groups_format_examples(const sl_finding_groups *groups, sl_buffer *out) {
    sl_buffer_add_byte(out, '[');
    for (size_t i = 0; i < groups->count; i++) {
        sl_buffer_add_string(out, i ? ",[" : "[");
        for (size_t status = 0; status < STATUS_COUNT; status++) {
            sl_buffer_add_string(out, status ? ",[" : "[");
            sl_buffer_add_text(out, sl_buffer_to_text(&groups->items[i].examples[status].json));
            sl_buffer_add_byte(out, ']');
        }
        sl_buffer_add_byte(out, ']');
    }
    sl_buffer_add_byte(out, ']');
}

void sl_finding_groups_free(sl_finding_groups *groups) {
    if (!groups) return;
    for (size_t i = 0; i < groups->count; i++) {
        json_decref(groups->items[i].cause);
        for (size_t status = 0; status < STATUS_COUNT; status++)
            sl_buffer_free(&groups->items[i].examples[status].json);
    }
    free(groups->items);
    json_decref(groups->ids);
    json_decref(groups->messages);
    free(groups);
}
