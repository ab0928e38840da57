/* json.c: extraction from json and jsonb values, which were validated when parsed. */
#include "transform/expr/functions/json.h"

#include "transform/expr/text_array.h"
#include "types/vector_ops.h"

sl_json sl_json_open(sl_text text) {
    sl_json value = {.kind = SL_JSON_NULL, .source = SL_TEXT("null")};
    text = sl_text_trim(text);
    if (text.len && text.data[0] == '{')
        return (sl_json){.kind = SL_JSON_OBJECT, .source = text}; /* skips revalidation */
    if (text.len && text.data[0] == '[') return (sl_json){.kind = SL_JSON_ARRAY, .source = text};
    sl_json_parse(text, &value);
    return value;
}

/* For duplicate keys the last member is used. Leaves `cursor` where iteration stopped. */
static inline bool find_member(sl_json_cursor *cursor, sl_text key, sl_arena *arena, sl_json *value) {
    bool has_member = false;
    for (sl_json name, member; sl_json_next_member(cursor, &name, &member);) {
        if (name.source.len - 2 < key.len || !sl_short_text_equal(sl_json_get_text(name, arena), key)) continue;
        *value = member;
        has_member = true;
    }
    return has_member;
}

bool sl_json_select_member(sl_json *value, sl_text key, sl_arena *arena) {
    if (value->kind != SL_JSON_OBJECT) return false;
    sl_json_cursor cursor = sl_json_enter(*value);
    return find_member(&cursor, key, arena, value);
}

static int64_t count_elements(sl_json array) {
    sl_json_cursor cursor = sl_json_enter(array);
    int64_t count = 0;
    for (sl_json element; sl_json_next_element(&cursor, &element);) count++;
    return count;
}

static bool select_element(sl_json *value, int64_t index) {
    if (value->kind != SL_JSON_ARRAY) return false;
    if (index < 0) index += count_elements(*value);
    sl_json_cursor cursor = sl_json_enter(*value);
    while (index >= 0 && sl_json_next_element(&cursor, value))
        if (index-- == 0) return true;
    return false;
}

/* Applies one path `segment`: a member name or, in an array, an index. */
static bool select_by_segment(sl_json *value, sl_text segment, sl_arena *arena) {
    if (value->kind != SL_JSON_ARRAY) return sl_json_select_member(value, segment, arena);
    char *end = nullptr;
    const int64_t index = strtoll(sl_arena_strdup(arena, segment), &end, 10);
    return segment.len && !*end && select_element(value, index);
}

/* Applies the arguments after the first: an index, a key, a list of path segments, or one segment per argument. */
static bool follow_path(const sl_call *call, size_t row, bool is_path, sl_json *value) {
    *value = sl_json_open(SL_ARG(0).text);
    const sl_type_id kind = call->arg_types[1].id;
    /* For an index, a jsonb scalar behaves as a one-element array. */
    if (kind == SL_INTEGER && call->arg_types[0].id == SL_JSONB && value->kind < SL_JSON_ARRAY)
        return SL_ARG(1).integer == 0 || SL_ARG(1).integer == -1;
    if (kind == SL_INTEGER) return select_element(value, SL_ARG(1).integer);
    if (!is_path) return sl_json_select_member(value, SL_ARG(1).text, call->arena);
    if (kind != SL_OPAQUE) {
        for (size_t i = 1; i < call->arg_count; i++)
            if (!select_by_segment(value, SL_ARG(i).text, call->arena)) return false;
        return true;
    }
    sl_list_cursor cursor = sl_list_open_cursor(SL_ARG(1).text);
    for (sl_text segment; sl_list_next(&cursor, call->arena, &segment);)
        if (!segment.data || !select_by_segment(value, segment, call->arena)) return false;
    return cursor.finished;
}

static const char *return_json(sl_json value, bool as_text, sl_arena *arena, sl_value *out) {
    out->text = as_text ? sl_json_get_text(value, arena) : sl_make_text(value.source.data, value.source.len);
    return as_text && value.kind == SL_JSON_NULL ? sl_null_result : nullptr;
}

static const char *extract_value(const sl_call *call, size_t row, bool is_path, bool as_text, sl_value *out) {
    sl_json value;
    return follow_path(call, row, is_path, &value) ? return_json(value, as_text, call->arena, out) : sl_null_result;
}

/* Extracts from unparsed text: one pass both validates it and finds the member, and only the member is normalized for
 * jsonb. */
static const char *extract_unparsed(const sl_call *call, size_t row, bool as_text, sl_value *out) {
    const sl_type *type = call->prepared;
    const sl_text text = sl_text_trim(SL_ARG(0).text);
    sl_json value;
    if (text.len < 2 || text.data[0] != '{' || text.data[text.len - 1] != '}') {
        const bool is_valid = text.len == 0 || sl_is_null_token(text) || sl_json_parse(text, &value);
        return is_valid ? sl_null_result : sl_call_report_parse_error(call, row, type, SL_INVALID, text);
    }
    sl_json_cursor cursor = sl_json_enter((sl_json){.kind = SL_JSON_OBJECT, .source = text});
    const bool has_member = find_member(&cursor, SL_ARG(1).text, call->arena, &value);
    if (!sl_json_is_at_end(cursor)) return sl_call_report_parse_error(call, row, type, SL_INVALID, text);
    if (!has_member) return sl_null_result;
    if (type->id == SL_JSONB && !(as_text && value.kind == SL_JSON_STRING)) {
        const sl_value_state state = sl_types[SL_JSONB].parse_canonical(type, value.source, call->arena, out);
        if (state != SL_PRESENT) return sl_call_report_parse_error(call, row, type, state, text);
        value.source = out->text;
    }
    return return_json(value, as_text, call->arena, out);
}

SL_KERNEL(eval_get_unparsed) { return extract_unparsed(call, row, false, out); }
SL_KERNEL(eval_get_unparsed_text) { return extract_unparsed(call, row, true, out); }

enum { AS_JSON, AS_TEXT }; /* values of sl_function.option */

static bool prepare_get(sl_call_site *site, sl_error *) {
    site->parses_arg = site->has_unparsed_arg;
    site->prepared = (void *)&site->arg_types[0];
    if (site->parses_arg) site->kernel = site->option == AS_TEXT ? eval_get_unparsed_text : eval_get_unparsed;
    return true;
}

SL_KERNEL(eval_get) { return extract_value(call, row, false, false, out); }
SL_KERNEL(eval_get_text) { return extract_value(call, row, false, true, out); }
SL_KERNEL(eval_get_path) { return extract_value(call, row, true, false, out); }
SL_KERNEL(eval_get_path_text) { return extract_value(call, row, true, true, out); }

static bool prepare_path(sl_call_site *site, sl_error *err) {
    if (!site->constants[1]) return true;
    sl_list_cursor cursor = sl_list_open_cursor(site->constants[1]->text);
    for (sl_text segment; sl_list_next(&cursor, site->arena, &segment);) continue;
    return cursor.finished || sl_fail(err, SL_BAD_SETUP, "a JSON path is a list in braces, such as '{items,0,sku}'");
}

SL_KERNEL(eval_array_length) {
    const sl_json value = sl_json_open(SL_ARG(0).text);
    if (value.kind != SL_JSON_ARRAY) return "cannot get array length of a non-array";
    out->integer = count_elements(value);
    return nullptr;
}

SL_KERNEL(eval_typeof) {
    static const char *const names[] = {[SL_JSON_NULL] = "null",     [SL_JSON_BOOLEAN] = "boolean",
                                        [SL_JSON_NUMBER] = "number", [SL_JSON_STRING] = "string",
                                        [SL_JSON_ARRAY] = "array",   [SL_JSON_OBJECT] = "object"};
    out->text = sl_text_from_cstr(names[sl_json_open(SL_ARG(0).text).kind]);
    return nullptr;
}

// clang-format off
#define JSON_ENTRIES(type, prefix) \
    {SL_SIGNATURE("->", eval_get, type, type, SL_STRING), .prepare = prepare_get}, \
    {SL_SIGNATURE("->", eval_get, type, type, SL_INTEGER)}, \
    {SL_SIGNATURE("->>", eval_get_text, SL_STRING, type, SL_STRING), .prepare = prepare_get, .option = AS_TEXT}, \
    {SL_SIGNATURE("->>", eval_get_text, SL_STRING, type, SL_INTEGER)}, \
    {SL_SIGNATURE("#>", eval_get_path, type, type, SL_OPAQUE), .prepare = prepare_path}, \
    {SL_SIGNATURE("#>>", eval_get_path_text, SL_STRING, type, SL_OPAQUE), .prepare = prepare_path}, \
    {SL_SIGNATURE(prefix "_extract_path", eval_get_path, type, type, SL_STRING), .variadic = true}, \
    {SL_SIGNATURE(prefix "_extract_path_text", eval_get_path_text, SL_STRING, type, SL_STRING), .variadic = true}, \
    {SL_SIGNATURE(prefix "_array_length", eval_array_length, SL_INTEGER, type)}, \
    {SL_SIGNATURE(prefix "_typeof", eval_typeof, SL_STRING, type)}
// clang-format on

const sl_function sl_json_functions[] = {
    JSON_ENTRIES(SL_JSON, "json"),
    JSON_ENTRIES(SL_JSONB, "jsonb"),
    {},
};
