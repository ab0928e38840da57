#include "stage/init/name_heuristics.h"

#include "base/memory.h"
#include "base/utf8.h"
#include "types/text_cursor.h"

enum { MAX_STEM_LENGTH = 57 }; /* PostgreSQL keeps 63 bytes of a name, and a number may follow */

static const struct {
    uint32_t hints;
    const char *words;
} HINT_WORDS[] = {
    {SL_HINT_ID, "id uuid guid key pk number no nr num nro numero chave clave ref reference pedido invoice email mail"},
    {SL_HINT_ID | SL_HINT_CODE, "code cod codigo sku cpf cnpj ean ean13 upc gtin isbn barcode asin nif cuit rut rfc"},
    {SL_HINT_CODE, "zip zipcode postal postcode cep phone telephone mobile fax telefone telefono celular iban ncm"},
    {SL_HINT_MEASURE, "price amount total subtotal cost value tax discount rate fee balance weight width height "
                      "length depth preco valor custo desconto frete peso precio importe monto costo descuento"},
    {SL_HINT_DATE, "date day dt data dia fecha created updated modified"},
    {SL_HINT_VERSION, "updated update modified changed edited lastmodified version revision atualizado atualizada "
                      "atualizacao alterado alteracao modificado modificacao versao actualizado actualizacion "
                      "modificacion"},
    {SL_HINT_LINE_ITEM, "line item sku product variant position seq sequence linha produto linea producto articulo"},
    {SL_HINT_PARENT, "parent manager supervisor pai padre"},
    {SL_HINT_DOCUMENT, "order invoice receipt quote cart basket pedido fatura orcamento carrinho orden factura recibo"},
};

sl_names sl_split_name(sl_text name, sl_arena *arena) {
    sl_names words = {};
    utf8proc_category_t previous = UTF8PROC_CATEGORY_ZS;
    for (size_t start = 0, offset = 0; offset <= name.len;) {
        int32_t code = 0;
        const size_t len = sl_utf8_decode(name.data + offset, name.len - offset, &code);
        const utf8proc_category_t category = len > 0 ? utf8proc_category(code) : UTF8PROC_CATEGORY_ZS;
        const bool is_separator = category > UTF8PROC_CATEGORY_NO;
        const size_t next = offset + SL_MAX(len, 1U);
        if (is_separator || (category == UTF8PROC_CATEGORY_LU && previous == UTF8PROC_CATEGORY_LL)) {
            if (offset > start)
                sl_names_add(&words, sl_name_fold(sl_make_text(name.data + start, offset - start), arena), arena);
            start = is_separator ? next : offset;
        }
        previous = category;
        offset = next;
    }
    return words;
}

uint32_t sl_get_name_hints(const char *column, sl_arena *arena) {
    const sl_names words = sl_split_name(sl_text_from_cstr(column), arena);
    uint32_t hints = 0;
    for (size_t w = 0; w < words.count; w++)
        for (size_t i = 0; i < SL_COUNT(HINT_WORDS); i++)
            if (sl_is_word_in_list(sl_text_from_cstr(words.items[w]), HINT_WORDS[i].words))
                hints |= HINT_WORDS[i].hints;
    const bool is_count =
        words.count > 2 && sl_names_contain(words, "of") && !sl_names_contain(words, "id"); /* no. of rooms */
    if (is_count || (hints & SL_HINT_MEASURE && !sl_names_contain(words, "id") && !(hints & SL_HINT_CODE)))
        hints &= ~(uint32_t)SL_HINT_ID;
    return hints & SL_HINT_ID ? hints & ~(uint32_t)SL_HINT_MEASURE : hints;
}

bool sl_is_generic_name(const char *column) {
    return sl_is_word_in_list(
        sl_text_from_cstr(column),
        "id key code cod codigo number numero name nome nombre full_name title text description descricao column_1");
}

static bool is_stop_word(const char *word) {
    return sl_is_word_in_list(sl_text_from_cstr(word),
                              "dim fact fato tb tbl stg raw all data dados datos dataset export exportar "
                              "report relatorio reporte list lista listar de of sample");
}

const char *sl_find_subject_word(sl_names words) {
    for (size_t i = 0; i < words.count; i++)
        if (!is_stop_word(words.items[i])) return words.items[i];
    return "";
}

/* Whether `plural` is `word` or its plural form. */
static bool matches_plural(const char *word, const char *plural) {
    static const char *const suffixes[][2] = {{"", ""},     {"", "s"},   {"", "es"},
                                              {"y", "ies"}, {"m", "ns"}, {"ao", "oes"}};
    size_t common = 0;
    while (word[common] && word[common] == plural[common]) common++;
    for (size_t i = 0; i < SL_COUNT(suffixes); i++)
        if (strcmp(word + common, suffixes[i][0]) == 0 && strcmp(plural + common, suffixes[i][1]) == 0) return true;
    return false;
}

bool sl_is_named_after(const char *column, const char *table, sl_arena *arena) {
    const sl_names column_words = sl_split_name(sl_text_from_cstr(column), arena);
    sl_names table_words = sl_split_name(sl_text_from_cstr(table), arena);
    while (table_words.count > 1 && is_stop_word(table_words.items[table_words.count - 1])) table_words.count--;
    for (size_t i = 0; i < column_words.count && table_words.count; i++) {
        const bool is_qualified =
            i + 2 < column_words.count && !is_stop_word(column_words.items[i + 1]); /* product_category_id */
        if (!is_qualified && matches_plural(column_words.items[i], table_words.items[table_words.count - 1]))
            return column_words.count == 1 || sl_get_name_hints(column, arena) & SL_HINT_ID ||
                   sl_names_contain(column_words, "name");
    }
    return false;
}

const char *sl_make_unique_name(sl_names words, sl_names used_names, sl_arena *arena) {
    const sl_text stem = sl_text_truncate(sl_text_from_cstr(sl_names_join(words, "_", arena)), MAX_STEM_LENGTH);
    const bool is_reserved = sl_is_word_in_list(stem, "xmin xmax cmin cmax ctid tableoid");
    const char *name = sl_arena_printf(arena, "%.*s%s", SL_TEXT_ARGS(stem), is_reserved ? "_" : "");
    for (size_t number = 2; sl_name_find(used_names, name) != SL_NAME_NOT_FOUND; number++)
        name = sl_arena_printf(arena, "%.*s_%zu", SL_TEXT_ARGS(stem), number);
    return name;
}
