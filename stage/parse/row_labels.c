#include "stage/parse/row_labels.h"

#include <strings.h>

#include "base/memory.h"

enum { MAX_LABEL_LENGTH = 64 };

static bool is_listed(sl_text word, const char *const *list, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strlen(list[i]) == word.len && strncasecmp(list[i], word.data, word.len) == 0) return true;
    return false;
}

/* Returns the next run of letters from *pos on, which is empty at the end of `text`. */
static sl_text read_word(sl_text text, uint32_t *pos) {
    uint32_t start = *pos;
    for (; *pos < text.len; ++*pos) {
        if (sl_is_letter(text.data[*pos]) || (uint8_t)text.data[*pos] >= 0x80) continue;
        if (*pos > start) break;
        start = *pos + 1;
    }
    return sl_make_text(text.data + start, *pos - start);
}

static sl_totals_label classify_words(sl_text label) {
    static const char *const totals[] = {"total",     "totals",      "totais",        "totales",       "totale",
                                         "totali",    "totaux",      "totaal",        "totalt",        "subtotal",
                                         "subtotals", "subtotale",   "subtotaal",     "eindtotaal",    "sum",
                                         "summa",     "soma",        "somma",         "somme",         "somatório",
                                         "suma",      "summe",       "zwischensumme", "endsumme",      "gesamt",
                                         "insgesamt", "gesamtsumme", "gesamtbetrag",  "gesamtergebnis"};
    static const char *const qualifiers[] = {
        "grand", "gran",    "sub",    "sous",    "geral",     "general", "général", "generale", "complessivo",
        "final", "overall", "report", "net",     "of",        "de",      "do",      "da",       "das",
        "dos",   "all",     "amount", "valor",   "sales",     "vendas",  "ventas",  "orders",   "pedidos",
        "rows",  "linhas",  "filas",  "records", "registros", "items",   "itens",   "count"};
    static const char *const prepositions[] = {"for", "für", "pour", "para", "per", "voor"};
    bool has_total = false, has_other = false, is_group = false, follows_total = false;
    uint32_t pos = 0;
    for (sl_text word; (word = read_word(label, &pos)).len;) {
        is_group |= follows_total && is_listed(word, prepositions, SL_COUNT(prepositions));
        follows_total = is_listed(word, totals, SL_COUNT(totals));
        has_total |= follows_total;
        has_other |= !follows_total && !is_listed(word, qualifiers, SL_COUNT(qualifiers));
        const sl_text rest = sl_text_trim(sl_make_text(label.data + pos, label.len - pos));
        if (has_total && rest.len && (rest.data[0] == '(' || rest.data[0] == ':')) break;
    }
    if (!has_total) return SL_NO_LABEL;
    if (follows_total && pos < label.len && sl_is_digit(label.data[label.len - 1]) &&
        !memchr(label.data, ':', label.len))
        return SL_LABEL_HAS_TOTAL;
    if (!has_other && !sl_is_digit(label.data[0])) return SL_LABEL_TOTAL;
    return is_group || follows_total ? SL_LABEL_GROUP_TOTAL : SL_LABEL_HAS_TOTAL;
}

/* A fast filter that avoids the word list lookups for nearly every row. */
static inline bool may_be_label(sl_text cell) {
    if (cell.len < 3 || cell.len > MAX_LABEL_LENGTH) return false;
    for (uint32_t pos = 0; pos + 3 <= cell.len; pos++) {
        const int first = cell.data[pos] | 0x20, second = cell.data[pos + 1] | 0x20, third = cell.data[pos + 2] | 0x20;
        if ((first == 't' && second == 'o' && third == 't') || (first == 's' && third == 'm')) return true;
    }
    return false;
}

static inline bool is_statistic(sl_text cell) {
    static const char *const words[] = {"average", "avg", "mean", "median", "média", "promedio", "count", "min", "max"};
    const int first = cell.data[0] | 0x20;
    if (first != 'a' && first != 'm' && first != 'p' && first != 'c') return false;
    cell.len -= cell.data[cell.len - 1] == ':';
    return is_listed(cell, words, SL_COUNT(words));
}

/* Matches words for a total that count only as the whole cell. */
static inline bool is_standalone_total(sl_text cell) {
    static const char *const latin[] = {"razem", "toplam", "celkem", "yhteensä", "összesen", "i alt"};
    static const char *const other[] = {"Итого", "ИТОГО", "итого", "Всего", "ВСЕГО", "Σύνολο", "合計", "総計",
                                        "總計",  "合计",  "总计",  "합계",  "총계",  "小計",   "小计", "소계"};
    cell.len -= cell.data[cell.len - 1] == ':';
    if (cell.len < 5 || cell.len > 12) return false;
    if ((uint8_t)cell.data[0] >= 0xCE) return is_listed(cell, other, SL_COUNT(other));
    for (size_t i = 0; i < SL_COUNT(latin); i++)
        if ((latin[i][0] | 0x20) == (cell.data[0] | 0x20) && is_listed(cell, &latin[i], 1)) return true;
    return false;
}

sl_totals_label sl_classify_label(sl_text cell) {
    if (sl_text_equal(cell, SL_TEXT("*"))) return SL_LABEL_HAS_TOTAL;
    if (is_standalone_total(cell)) return SL_LABEL_TOTAL;
    if (may_be_label(cell)) return classify_words(cell);
    return is_statistic(cell) ? SL_LABEL_STATISTIC : SL_NO_LABEL;
}

bool sl_is_balance_label(sl_text cell) {
    static const char *const labels[] = {
        "closing balance", "opening balance",   "ending balance",  "beginning balance", "starting balance",
        "final balance",   "available balance", "current balance", "ledger balance",    "balance",
        "saldo",           "saldo final",       "saldo inicial",   "saldo anterior",    "saldo atual",
        "saldo actual",    "saldo finale",      "saldo iniziale",  "endsaldo",          "anfangssaldo",
        "eindsaldo",       "beginsaldo",        "kontostand",      "alter kontostand",  "neuer kontostand",
        "solde",           "solde final",       "solde initial",   "nouveau solde",     "ancien solde"};
    static const char *const date_words[] = {"as", "at",  "of",      "on",      "am",      "vom",   "au",  "em",
                                             "al", "per", "carried", "brought", "forward", "start", "end", "period"};
    for (size_t i = 0; i < SL_COUNT(labels); i++) {
        uint32_t pos = (uint32_t)strlen(labels[i]);
        if (cell.len < pos || strncasecmp(cell.data, labels[i], pos) != 0) continue;
        sl_text word = read_word(cell, &pos);
        while (is_listed(word, date_words, SL_COUNT(date_words))) word = read_word(cell, &pos);
        if (!word.len) return true;
    }
    return false;
}

bool sl_has_trailer_word(sl_text cell) {
    static const char *const words[] = {"records",  "rows",       "registros", "datensätze", "zeilen",
                                        "lignes",   "linhas",     "filas",     "generated",  "printed",
                                        "exported", "downloaded", "gerado",    "generado",   "erstellt",
                                        "généré",   "trailer",    "eof",       "copyright",  "confidential"};
    uint32_t pos = 0;
    for (sl_text word; (word = read_word(cell, &pos)).len;)
        if (is_listed(word, words, SL_COUNT(words))) return true;
    if (strncasecmp(cell.data, "record count", SL_MIN(cell.len, strlen("record count"))) == 0 &&
        cell.len >= strlen("record count"))
        return true;
    if (memmem(cell.data, cell.len, "record(s)", strlen("record(s)"))) return true;
    return cell.len > strlen("end of ") && strncasecmp(cell.data, "end of ", strlen("end of ")) == 0;
}

bool sl_is_unit_label(sl_text cell) {
    static const char *const units[] = {
        "%",          "$",          "€",          "£",     "R$",       "USD",      "EUR",      "GBP",      "BRL",
        "CHF",        "kg",         "g",          "mg",    "t",        "lb",       "oz",       "m",        "cm",
        "mm",         "km",         "m2",         "m²",    "m3",       "m³",       "l",        "ml",       "s",
        "ms",         "min",        "h",          "days",  "pcs",      "units",    "°C",       "°F",       "kW",
        "kWh",        "V",          "W",          "Pa",    "hPa",      "bar",      "m/s",      "km/h",     "yyyy-mm-dd",
        "dd/mm/yyyy", "mm/dd/yyyy", "dd.mm.yyyy", "hh:mm", "hh:mm:ss", "string",   "text",     "integer",  "int",
        "number",     "decimal",    "float",      "date",  "boolean",  "required", "optional", "mandatory"};
    const char first = cell.data[0], last = cell.data[cell.len - 1];
    return (first == '(' && last == ')') || (first == '[' && last == ']') || is_listed(cell, units, SL_COUNT(units));
}

bool sl_is_placeholder(sl_text cell) {
    static const char *const words[] = {"n/a", "na", "#n/a", "null", "none", "nan",
                                        "\\N", "?",  "–",    "—",    "tbd",  "unknown"};
    if (cell.len > strlen("unknown") || sl_is_digit(cell.data[0])) return false;
    const bool is_dash = cell.data[cell.len - 1] == '-' && (cell.len == 1 || strchr(" -", cell.data[cell.len - 2]));
    return is_dash || is_listed(cell, words, SL_COUNT(words));
}
