/* countries.c: ISO 3166 codes, from the list that the iso-codes package installs. */
#include <jansson.h>

#include "transform/expr/string_util.h"

/* Common English names that some or all versions of the list lack. */
static const char *const country_aliases[][2] = {
    {"UK", "GB"},           {"Great Britain", "GB"}, {"England", "GB"},
    {"Scotland", "GB"},     {"Wales", "GB"},         {"Northern Ireland", "GB"},
    {"Russia", "RU"},       {"Turkey", "TR"},        {"South Korea", "KR"},
    {"North Korea", "KP"},  {"Iran", "IR"},          {"Syria", "SY"},
    {"Laos", "LA"},         {"Brunei", "BN"},        {"Ivory Coast", "CI"},
    {"Cape Verde", "CV"},   {"Swaziland", "SZ"},     {"Burma", "MM"},
    {"Macau", "MO"},        {"East Timor", "TL"},    {"Palestine", "PS"},
    {"Vatican City", "VA"}, {"Holland", "NL"},       {"UAE", "AE"},
    {"DR Congo", "CD"},     {"Micronesia", "FM"}};

typedef struct {
    sl_string_table names; /* from folded name to country id */
    sl_text *codes;        /* indexed by country id, from 1 */
    sl_arena *arena;
} country_table;

static uint32_t find_country(const country_table *countries, const char *folded) {
    return sl_string_table_find_slot(countries->names, sl_text_from_cstr(folded))->value;
}

static void add_name(const country_table *countries, const char *name, uint32_t country_id) {
    if (name)
        sl_string_table_add(countries->names,
                            sl_text_from_cstr(sl_name_fold(sl_text_from_cstr(name), countries->arena)), country_id);
}

static const char *const name_fields[] = {"alpha_2", "alpha_3", "numeric", "name", "official_name", "common_name"};

static void add_country(const country_table *countries, const json_t *entry, uint32_t country_id,
                        const char *code_field) {
    const char *code = json_string_value(json_object_get(entry, code_field));
    const char *name = json_string_value(json_object_get(entry, "name"));
    if (!code || !name) return;
    countries->codes[country_id] = sl_text_from_cstr(sl_arena_strdup(countries->arena, sl_text_from_cstr(code)));
    countries->codes[country_id].flags = SL_TEXT_PLAIN;
    for (size_t i = 0; i < SL_COUNT(name_fields); i++)
        add_name(countries, json_string_value(json_object_get(entry, name_fields[i])), country_id);
    const char *comma = strchr(name, ','); /* "Korea, Republic of" is also "Republic of Korea" */
    if (!comma) return;
    const char *qualifier = comma + 1 + (strncmp(comma, ", The ", 6) == 0 ? 4 : 0);
    add_name(countries, sl_arena_printf(countries->arena, "%s %.*s", qualifier, (int)(comma - name), name), country_id);
}

static bool load_countries(sl_call_site *site, sl_error *err) {
    const char *code_field = site->option == 2 ? "alpha_2" : "alpha_3";
    json_error_t error;
    json_t *root = json_load_file(SL_ISO_3166_PATH, 0, &error);
    if (!root)
        return sl_fail(err, SL_BAD_ENVIRONMENT, "cannot read the list of countries: %s", error.text) ||
               sl_fail_hint(err, "Install the package iso-codes.");
    const json_t *list = json_object_get(root, "3166-1");
    const size_t count = json_array_size(list);
    country_table *countries = site->prepared = sl_arena_alloc(site->arena, 1, sizeof *countries);
    countries->names =
        sl_string_table_new(site->arena, count * (SL_COUNT(name_fields) + 1) + SL_COUNT(country_aliases));
    countries->codes = sl_arena_alloc(site->arena, count + 1, sizeof(sl_text));
    countries->arena = site->arena;
    for (uint32_t i = 0; i < count; i++) add_country(countries, json_array_get(list, i), i + 1, code_field);
    json_decref(root);
    for (size_t i = 0; i < SL_COUNT(country_aliases); i++)
        add_name(countries, country_aliases[i][0],
                 find_country(countries, sl_name_fold(sl_text_from_cstr(country_aliases[i][1]), site->arena)));
    return true;
}

/* With punctuation removed, N/A would match Namibia and S/N Senegal. */
static bool is_placeholder(sl_text text, const char *folded) {
    return strlen(folded) <= 3 && (memchr(text.data, '/', text.len) || (text.len > 2 && strcmp(folded, "na") == 0));
}

static uint32_t identify_country(const country_table *countries, sl_text text, sl_arena *arena) {
    const char *folded = sl_name_fold(text, arena);
    const uint32_t country_id = is_placeholder(text, folded) ? 0 : find_country(countries, folded);
    const bool has_article =
        strncmp(folded, "the", 3) == 0 && strlen(folded) > 4 && text.len > 4 && text.data[3] == ' ';
    return !country_id && has_article ? find_country(countries, folded + 3) : country_id;
}

/* A batch has few distinct countries, so each distinct input is folded once and cached. */
static void eval_country_code(const sl_call *call) {
    const country_table *countries = call->prepared;
    size_t free_count = 128;
    const sl_string_table cache = sl_string_table_new(call->arena, free_count); /* to country id + 1 */
    for (size_t row = 0; row < call->row_count; row++) {
        if (call->out.states[row] != SL_PRESENT) continue;
        const sl_text text = SL_ARG(0).text;
        uint32_t cached_id = sl_string_table_find_slot(cache, text)->value;
        if (!cached_id) {
            cached_id = identify_country(countries, sl_text_trim(text), call->arena) + 1;
            if (free_count) sl_string_table_add(cache, text, cached_id), free_count--;
        }
        call->out.values[row].text = countries->codes[cached_id - 1];
        call->out.states[row] = cached_id > 1 ? SL_PRESENT : SL_NULL;
    }
}

const sl_function sl_country_functions[] = {
    {SL_SIGNATURE("country_alpha2", eval_country_code, SL_STRING, SL_STRING), .prepare = load_countries, .option = 2},
    {SL_SIGNATURE("country_alpha3", eval_country_code, SL_STRING, SL_STRING), .prepare = load_countries, .option = 3},
    {},
};
