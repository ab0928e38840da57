/* arrays.c: array functions: splitting a string, and searching, indexing and joining a list. */
#include "transform/expr/text_array.h"

SL_KERNEL(eval_string_to_array) {
    if (SL_ARG_IS_NULL(0)) return sl_null_result;
    const sl_text text = SL_ARG(0).text;
    const bool by_character = SL_ARG_IS_NULL(1);
    const sl_text separator = by_character ? SL_TEXT("") : SL_ARG(1).text;
    const bool has_null_string = call->arg_count > 2 && !SL_ARG_IS_NULL(2);
    if (separator.len == 1 && !has_null_string && sl_list_split_plain(text, separator.data[0], call->arena, &out->text))
        return nullptr;
    sl_string_builder list = {.arena = call->arena};
    for (size_t start = 0, end = 0; end < text.len; start = end + separator.len) {
        const int64_t match = separator.len ? sl_text_find(text, separator, start) : SL_NOT_FOUND;
        end = by_character            ? sl_utf8_next_offset(text, (uint32_t)start)
              : match == SL_NOT_FOUND ? text.len
                                      : (size_t)match;
        const sl_text element = sl_text_slice(text, start, end);
        sl_list_add(&list, has_null_string && sl_text_equal(element, SL_ARG(2).text) ? (sl_text){} : element);
    }
    return sl_list_finish(&list, out);
}

/* Parses all elements in advance, for kernels that use a string builder, since unquoting an element allocates. */
static bool parse_elements(sl_text list, sl_arena *arena, sl_text **elements, size_t *count) {
    sl_list_cursor cursor = sl_list_open_cursor(list);
    for (sl_text element; sl_list_next(&cursor, arena, &element);) *SL_ARENA_APPEND(arena, *elements, *count) = element;
    return cursor.finished;
}

SL_KERNEL(eval_array_to_string) {
    if (SL_ARG_IS_NULL(0) || SL_ARG_IS_NULL(1)) return sl_null_result;
    sl_text *elements = nullptr;
    size_t count = 0;
    if (!parse_elements(SL_ARG(0).text, call->arena, &elements, &count)) return sl_invalid_list_error;
    const bool has_null_string = call->arg_count > 2 && !SL_ARG_IS_NULL(2);
    sl_string_builder builder = {.arena = call->arena};
    for (size_t i = 0, written_count = 0; i < count; i++) {
        if (!elements[i].data && !has_null_string) continue;
        if (written_count++) sl_string_builder_add(&builder, SL_ARG(1).text);
        sl_string_builder_add(&builder, elements[i].data ? elements[i] : SL_ARG(2).text);
    }
    return sl_string_builder_finish(&builder, 0, out);
}

SL_KERNEL(eval_subscript) {
    sl_list_cursor cursor = sl_list_open_cursor(SL_ARG(0).text);
    for (int64_t index = 1; sl_list_next(&cursor, call->arena, &out->text); index++)
        if (index == SL_ARG(1).integer) return out->text.data ? nullptr : sl_null_result;
    return cursor.finished ? sl_null_result : sl_invalid_list_error;
}

SL_KERNEL(eval_cardinality) {
    sl_list_cursor cursor = sl_list_open_cursor(SL_ARG(0).text);
    out->integer = 0;
    for (sl_text element; sl_list_next(&cursor, call->arena, &element);) out->integer++;
    return cursor.finished ? nullptr : sl_invalid_list_error;
}

SL_KERNEL(eval_array_length) {
    const char *error = eval_cardinality_row(call, row, out);
    return error || (out->integer && SL_ARG(1).integer == 1) ? error : sl_null_result;
}

SL_KERNEL(eval_equals_any) {
    if (SL_ARG_IS_NULL(1)) return sl_null_result;
    sl_list_cursor cursor = sl_list_open_cursor(SL_ARG(1).text);
    bool is_unknown = false;
    out->integer = true;
    for (sl_text element; sl_list_next(&cursor, call->arena, &element);) {
        if (!element.data || SL_ARG_IS_NULL(0)) is_unknown = true;
        else if (sl_text_equal(element, SL_ARG(0).text)) return nullptr;
    }
    out->integer = false;
    return !cursor.finished ? sl_invalid_list_error : is_unknown ? sl_null_result : nullptr;
}

SL_KERNEL(eval_array_constructor) {
    sl_string_builder list = {.arena = call->arena};
    for (size_t i = 0; i < call->arg_count; i++) sl_list_add(&list, SL_ARG_IS_NULL(i) ? (sl_text){} : SL_ARG(i).text);
    return sl_list_finish(&list, out);
}

/* Treats NULL as equal to NULL. */
static bool equals_second_arg(const sl_call *call, size_t row, sl_text element) {
    return SL_ARG_IS_NULL(1) ? !element.data : element.data && sl_text_equal(element, SL_ARG(1).text);
}

SL_KERNEL(eval_array_position) {
    if (SL_ARG_IS_NULL(0)) return sl_null_result;
    sl_list_cursor cursor = sl_list_open_cursor(SL_ARG(0).text);
    out->integer = 1;
    for (sl_text element; sl_list_next(&cursor, call->arena, &element); out->integer++)
        if (equals_second_arg(call, row, element)) return nullptr;
    return cursor.finished ? sl_null_result : sl_invalid_list_error;
}

SL_KERNEL(eval_array_remove) {
    if (SL_ARG_IS_NULL(0)) return sl_null_result;
    sl_text *elements = nullptr;
    size_t count = 0;
    if (!parse_elements(SL_ARG(0).text, call->arena, &elements, &count)) return sl_invalid_list_error;
    sl_string_builder list = {.arena = call->arena};
    for (size_t i = 0; i < count; i++)
        if (!equals_second_arg(call, row, elements[i])) sl_list_add(&list, elements[i]);
    return sl_list_finish(&list, out);
}

/* Tests whether `container` has any (`match_any`) or all of `candidates`. NULL elements never match. */
static const char *test_elements(sl_text container, sl_text candidates, bool match_any, sl_arena *arena,
                                 sl_value *out) {
    sl_text *elements = nullptr;
    size_t count = 0;
    if (!parse_elements(container, arena, &elements, &count)) return sl_invalid_list_error;
    sl_list_cursor cursor = sl_list_open_cursor(candidates);
    out->integer = match_any;
    for (sl_text candidate; sl_list_next(&cursor, arena, &candidate);) {
        bool is_member = false;
        for (size_t i = 0; i < count && candidate.data && !is_member; i++)
            is_member = elements[i].data && sl_text_equal(elements[i], candidate);
        if (is_member == match_any) return nullptr;
    }
    out->integer = !match_any;
    return cursor.finished ? nullptr : sl_invalid_list_error;
}

SL_KERNEL(eval_overlap) { return test_elements(SL_ARG(0).text, SL_ARG(1).text, true, call->arena, out); }
SL_KERNEL(eval_contains) { return test_elements(SL_ARG(0).text, SL_ARG(1).text, false, call->arena, out); }
SL_KERNEL(eval_contained_by) { return test_elements(SL_ARG(1).text, SL_ARG(0).text, false, call->arena, out); }

const sl_function sl_array_functions[] = {
    {SL_SIGNATURE("&&", eval_overlap, SL_BOOLEAN, SL_OPAQUE, SL_OPAQUE)},
    {SL_SIGNATURE("@>", eval_contains, SL_BOOLEAN, SL_OPAQUE, SL_OPAQUE)},
    {SL_SIGNATURE("<@", eval_contained_by, SL_BOOLEAN, SL_OPAQUE, SL_OPAQUE)},
    {SL_SIGNATURE("[,]", eval_array_constructor, SL_OPAQUE, SL_STRING), .optional_count = 1, .variadic = true,
     .accepts_nulls = true},
    {SL_SIGNATURE("array_position", eval_array_position, SL_INTEGER, SL_OPAQUE, SL_STRING), .accepts_nulls = true},
    {SL_SIGNATURE("array_remove", eval_array_remove, SL_OPAQUE, SL_OPAQUE, SL_STRING), .accepts_nulls = true},
    {SL_SIGNATURE("array_upper", eval_array_length, SL_INTEGER, SL_OPAQUE, SL_INTEGER)},
    {SL_SIGNATURE("string_to_array", eval_string_to_array, SL_OPAQUE, SL_STRING, SL_STRING, SL_STRING),
     .optional_count = 1, .accepts_nulls = true},
    {SL_SIGNATURE("array_to_string", eval_array_to_string, SL_STRING, SL_OPAQUE, SL_STRING, SL_STRING),
     .optional_count = 1, .accepts_nulls = true},
    {SL_SIGNATURE("[]", eval_subscript, SL_STRING, SL_OPAQUE, SL_INTEGER)},
    {SL_SIGNATURE("cardinality", eval_cardinality, SL_INTEGER, SL_OPAQUE)},
    {SL_SIGNATURE("array_length", eval_array_length, SL_INTEGER, SL_OPAQUE, SL_INTEGER)},
    {SL_SIGNATURE("= ANY", eval_equals_any, SL_BOOLEAN, SL_STRING, SL_OPAQUE), .accepts_nulls = true},
    {},
};
