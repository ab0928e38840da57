/* json_build.c: converts values to JSON. A jsonb is serialized as json first, and then parsed like a cell. */
#include "transform/expr/text_array.h"
#include "json/write.h"

/* Uses ISO 8601 format: a T separator, and minutes in the offset. */
static void add_timestamp(sl_buffer *json, sl_text text) {
    const size_t start = json->len;
    sl_json_add_string(json, text);
    char *space = memchr(json->data + start, ' ', json->len - start);
    if (!space) return; /* infinity */
    *space = 'T';
    if (text.data[text.len - 3] != '+' && text.data[text.len - 3] != '-') return;
    json->len--;
    sl_buffer_add_string(json, ":00\"");
}

static bool add_list(sl_buffer *json, sl_text list, sl_arena *arena) {
    sl_list_cursor cursor = sl_list_open_cursor(list);
    const char *separator = "";
    sl_buffer_add_byte(json, '[');
    for (sl_text element; sl_list_next(&cursor, arena, &element); separator = ",") {
        sl_buffer_add_string(json, separator);
        if (element.data) sl_json_add_string(json, element);
        else sl_buffer_add_string(json, "null");
    }
    sl_buffer_add_byte(json, ']');
    return cursor.finished;
}

/* State for one row of one call. `args` are formatted as text. */
typedef struct {
    const sl_call *call;
    const sl_vector *args;
    size_t row;
    sl_buffer json;
    const char *error;
} json_builder;

static bool is_finite(sl_text number) { return number.data[number.len - 1] <= '9'; }

static void add_argument(json_builder *b, size_t arg_index) {
    const sl_type_id id = b->call->arg_types[arg_index].id;
    if (b->args[arg_index].states[b->row] != SL_PRESENT) {
        sl_buffer_add_string(&b->json, "null");
        return;
    }
    const sl_text text = b->args[arg_index].values[b->row].text;
    if (id == SL_BOOLEAN) sl_buffer_add_string(&b->json, text.data[0] == 't' ? "true" : "false");
    else if (id == SL_JSON || id == SL_JSONB || (id <= SL_DOUBLE && is_finite(text)))
        sl_buffer_add_text(&b->json, text);
    else if (id == SL_TIMESTAMP || id == SL_TIMESTAMPTZ) add_timestamp(&b->json, text);
    else if (id != SL_OPAQUE) sl_json_add_string(&b->json, text);
    else if (!add_list(&b->json, text, b->call->arena)) b->error = sl_invalid_list_error;
    if (b->json.len > SL_MAX_RESULT_SIZE) b->error = SL_RESULT_TOO_LARGE;
}

static void add_scalar(json_builder *b) { add_argument(b, 0); }

static void add_array(json_builder *b) {
    sl_buffer_add_byte(&b->json, '[');
    for (size_t i = 0; i < b->call->arg_count && !b->error; i++) {
        if (i) sl_buffer_add_string(&b->json, ", ");
        add_argument(b, i);
    }
    sl_buffer_add_byte(&b->json, ']');
}

static void add_object(json_builder *b) {
    sl_buffer_add_byte(&b->json, '{');
    for (size_t i = 0; i < b->call->arg_count && !b->error; i += 2) {
        if (b->args[i].states[b->row] != SL_PRESENT) {
            b->error = "the name of a JSON member cannot be NULL";
            return;
        }
        if (i) sl_buffer_add_string(&b->json, ", ");
        sl_json_add_string(&b->json, b->args[i].values[b->row].text);
        sl_buffer_add_string(&b->json, " : ");
        add_argument(b, i + 1);
    }
    sl_buffer_add_byte(&b->json, '}');
}

static void build_json(const sl_call *call, void (*add_value)(json_builder *b)) {
    const sl_type *type = sl_call_get_type(call);
    bool needs_parse = type->id == SL_JSONB; /* or nested JSON, to check its depth */
    for (size_t i = 0; i < call->arg_count; i++)
        needs_parse |= call->arg_types[i].id == SL_JSON || call->arg_types[i].id == SL_JSONB;
    json_builder b = {.call = call, .args = sl_call_format_args(call)};
    for (; b.row < call->row_count; b.row++) {
        if (call->out.states[b.row] != SL_PRESENT) continue;
        b.json.len = 0;
        b.error = nullptr;
        add_value(&b);
        const sl_text text = sl_make_text(sl_arena_strdup(call->arena, sl_buffer_to_text(&b.json)), b.json.len);
        call->out.values[b.row].text = text;
        if (!b.error && needs_parse &&
            sl_types[type->id].parse_canonical(type, text, call->arena, &call->out.values[b.row]) != SL_PRESENT)
            b.error = "the JSON would be too deep or too large";
        if (b.error) sl_call_fail(call, b.row, b.error);
    }
    sl_buffer_free(&b.json);
}

static void eval_to_json(const sl_call *call) { build_json(call, add_scalar); }
static void eval_build_array(const sl_call *call) { build_json(call, add_array); }
static void eval_build_object(const sl_call *call) { build_json(call, add_object); }

static bool check_values(sl_call_site *site, sl_error *err) {
    for (size_t i = 0; i < site->arg_count; i++)
        if (site->arg_types[i].id == SL_OPAQUE && !sl_is_list(site->arg_types[i]))
            return sl_fail(err, SL_BAD_SETUP,
                           "a column of an array or other special type cannot be converted to JSON") ||
                   sl_fail_hint(err, "Cast it to text first.");
    return true;
}

static bool check_members(sl_call_site *site, sl_error *err) {
    bool is_paired = site->arg_count % 2 == 0;
    for (size_t i = 0; i < site->arg_count; i += 2)
        is_paired &= site->arg_types[i].id != SL_BOOLEAN && site->arg_types[i].id <= SL_DATE;
    return is_paired ? check_values(site, err)
                     : sl_fail(err, SL_BAD_SETUP, "a JSON object is built from pairs of a name and a value");
}

#define VARIADIC_VALUES .optional_count = 1, .variadic = true, .accepts_nulls = true

const sl_function sl_json_build_functions[] = {
    {SL_SIGNATURE("to_json", eval_to_json, SL_JSON, SL_ANY), .prepare = check_values},
    {SL_SIGNATURE("to_jsonb", eval_to_json, SL_JSONB, SL_ANY), .prepare = check_values},
    {SL_SIGNATURE("json_build_array", eval_build_array, SL_JSON, SL_ANY), VARIADIC_VALUES, .prepare = check_values},
    {SL_SIGNATURE("jsonb_build_array", eval_build_array, SL_JSONB, SL_ANY), VARIADIC_VALUES, .prepare = check_values},
    {SL_SIGNATURE("json_build_object", eval_build_object, SL_JSON, SL_ANY), VARIADIC_VALUES, .prepare = check_members},
    {SL_SIGNATURE("jsonb_build_object", eval_build_object, SL_JSONB, SL_ANY), VARIADIC_VALUES,
     .prepare = check_members},
    {},
};
