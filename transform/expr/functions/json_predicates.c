/* json_predicates.c: jsonb key existence, containment and equality. */
#include "transform/expr/functions/json.h"
#include "transform/expr/text_array.h"

/* A string, alone or in an array, counts as a key. */
static bool contains_key(sl_json value, sl_text key, sl_arena *arena) {
    if (value.kind == SL_JSON_OBJECT) return sl_json_select_member(&value, key, arena);
    const bool is_array = value.kind == SL_JSON_ARRAY;
    sl_json_cursor cursor = is_array ? sl_json_enter(value) : (sl_json_cursor){};
    do {
        if (value.kind == SL_JSON_STRING && sl_text_equal(sl_json_get_text(value, arena), key)) return true;
    } while (is_array && sl_json_next_element(&cursor, &value));
    return false;
}

SL_VALUE_KERNEL(eval_has_key, integer, contains_key(sl_json_open(SL_ARG(0).text), SL_ARG(1).text, call->arena))

static const char *test_keys(const sl_call *call, size_t row, bool match_any, sl_value *out) {
    sl_list_cursor cursor = sl_list_open_cursor(SL_ARG(1).text);
    out->integer = match_any;
    for (sl_text key; sl_list_next(&cursor, call->arena, &key);)
        if (key.data && contains_key(sl_json_open(SL_ARG(0).text), key, call->arena) == match_any) return nullptr;
    out->integer = !match_any;
    return cursor.finished ? nullptr : sl_invalid_list_error;
}

SL_KERNEL(eval_has_any_key) { return test_keys(call, row, true, out); }
SL_KERNEL(eval_has_all_keys) { return test_keys(call, row, false, out); }

/* A jsonb scalar has a canonical text, except for trailing zeros in a fraction, which this removes. */
static sl_text normalize_scalar(sl_json scalar) {
    sl_text text = scalar.source;
    if (scalar.kind != SL_JSON_NUMBER || !memchr(text.data, '.', text.len)) return text;
    while (text.data[text.len - 1] == '0') text.len--;
    text.len -= text.data[text.len - 1] == '.';
    return text;
}

// NOLINTBEGIN(misc-no-recursion): sl_json_parse has bounded the depth
static bool contains_value(sl_json container, sl_json contained, sl_arena *arena);

static bool any_element_contains(sl_json array, sl_json contained, sl_arena *arena) {
    sl_json_cursor cursor = sl_json_enter(array);
    for (sl_json element; sl_json_next_element(&cursor, &element);)
        if (contains_value(element, contained, arena)) return true;
    return false;
}

static bool contains_value(sl_json container, sl_json contained, sl_arena *arena) {
    if (container.kind != contained.kind) return false;
    if (contained.kind < SL_JSON_ARRAY) return sl_text_equal(normalize_scalar(container), normalize_scalar(contained));
    sl_json_cursor cursor = sl_json_enter(contained);
    sl_json name, child;
    while (contained.kind == SL_JSON_ARRAY && sl_json_next_element(&cursor, &child))
        if (!any_element_contains(container, child, arena)) return false;
    while (contained.kind == SL_JSON_OBJECT && sl_json_next_member(&cursor, &name, &child)) {
        sl_json member = container;
        if (!sl_json_select_member(&member, sl_json_get_text(name, arena), arena) ||
            !contains_value(member, child, arena))
            return false;
    }
    return true;
}

/* jsonb members are sorted, so `a` and `b` are iterated in parallel. */
static bool are_equal(sl_json a, sl_json b) {
    if (a.kind != b.kind) return false;
    if (a.kind < SL_JSON_ARRAY) return sl_text_equal(normalize_scalar(a), normalize_scalar(b));
    sl_json_cursor cursors[] = {sl_json_enter(a), sl_json_enter(b)};
    sl_json names[2] = {}, children[2];
    do {
        for (size_t i = 0; i < 2; i++)
            if (!(a.kind == SL_JSON_ARRAY ? sl_json_next_element(&cursors[i], &children[i])
                                          : sl_json_next_member(&cursors[i], &names[i], &children[i])))
                return i == 0 && sl_json_is_at_end(cursors[1]);
    } while (sl_text_equal(names[0].source, names[1].source) && are_equal(children[0], children[1]));
    return false;
}
// NOLINTEND(misc-no-recursion)

/* At the top level only, an array can also contain a scalar that is not wrapped in an array. */
static const char *test_containment(sl_text outer, sl_text inner, sl_arena *arena, sl_value *out) {
    const sl_json container = sl_json_open(outer), contained = sl_json_open(inner);
    const bool is_scalar_in_array = container.kind == SL_JSON_ARRAY && contained.kind < SL_JSON_ARRAY;
    out->integer = is_scalar_in_array ? any_element_contains(container, contained, arena)
                                      : contains_value(container, contained, arena);
    return nullptr;
}

SL_KERNEL(eval_contains) { return test_containment(SL_ARG(0).text, SL_ARG(1).text, call->arena, out); }
SL_KERNEL(eval_contained_by) { return test_containment(SL_ARG(1).text, SL_ARG(0).text, call->arena, out); }

SL_VALUE_KERNEL(eval_equal, integer, are_equal(sl_json_open(SL_ARG(0).text), sl_json_open(SL_ARG(1).text)))

const sl_function sl_json_predicate_functions[] = {
    {SL_SIGNATURE("?", eval_has_key, SL_BOOLEAN, SL_JSONB, SL_STRING)},
    {SL_SIGNATURE("?|", eval_has_any_key, SL_BOOLEAN, SL_JSONB, SL_OPAQUE)},
    {SL_SIGNATURE("?&", eval_has_all_keys, SL_BOOLEAN, SL_JSONB, SL_OPAQUE)},
    {SL_SIGNATURE("@>", eval_contains, SL_BOOLEAN, SL_JSONB, SL_JSONB)},
    {SL_SIGNATURE("<@", eval_contained_by, SL_BOOLEAN, SL_JSONB, SL_JSONB)},
    {SL_SIGNATURE("=", eval_equal, SL_BOOLEAN, SL_JSONB, SL_JSONB)},
    {},
};
