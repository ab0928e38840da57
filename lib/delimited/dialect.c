#include "delimited/dialect.h"

#include "base/byte_scan.h"
#include "delimited/record.h"

/* This many quoted delimiters, in lines that all look like rows, are unlikely to occur by chance. */
enum { MIN_QUOTED_DELIMITERS = 6 };

typedef struct {
    const char *end;
    bool is_row;
    bool well_quoted; /* has paired quotes, the first at the start of a cell */
} line_info;

static line_info analyze_line(const char *line, const sl_dialect *dialect) {
    size_t delimiter_count = 0, quoted_count = 0, quote_count = 0;
    bool misplaced = false;
    const char *pos = line;
    for (; !sl_is_line_end(*pos); pos++) {
        if (*pos == '"' && quote_count++ == 0) misplaced = pos > line && pos[-1] != dialect->delimiter;
        delimiter_count += *pos == dialect->delimiter;
        quoted_count += *pos == dialect->delimiter && quote_count % 2;
    }
    const bool well_quoted = quote_count && quote_count % 2 == 0 && !misplaced;
    const size_t width = delimiter_count + 1 - (well_quoted ? quoted_count : 0);
    return (line_info){.end = pos, .is_row = sl_dialect_allows_width(dialect, width), .well_quoted = well_quoted};
}

typedef enum { STARTS_WITH_DIGIT, STARTS_WITH_SPACE, STARTS_WITH_QUOTE, STARTS_WITH_OTHER, START_COUNT } cell_start;

static cell_start classify_cell_start(char byte) {
    if (sl_is_digit(byte)) return STARTS_WITH_DIGIT;
    return byte == ' ' ? STARTS_WITH_SPACE : byte == '"' ? STARTS_WITH_QUOTE : STARTS_WITH_OTHER;
}

/* Whether each column's cells start with the same character class on every line, which holds for rows but not for parts
 * of a sentence or an address. Ignores empty cells and cells with an unpaired quote. Each mask has one bit per column;
 * the first 64 columns suffice. */
static bool has_consistent_columns(sl_text record, char delimiter) {
    uint64_t seen[START_COUNT] = {}, known = 0, always_known = UINT64_MAX;
    for (const char *pos = record.data; pos < record.data + record.len; pos++) {
        if (sl_is_line_end(*pos)) continue;
        uint64_t line_known = 0;
        for (uint64_t column = 1;; column <<= 1, pos++) {
            const char *const cell = pos;
            bool unpaired_quote = false;
            for (; *pos != delimiter && !sl_is_line_end(*pos); pos++) unpaired_quote ^= *pos == '"';
            if (pos > cell && !unpaired_quote) {
                uint64_t *const same_start = &seen[classify_cell_start(*cell)];
                if (known & column & ~*same_start) return false;
                *same_start |= column;
                line_known |= column;
            }
            if (*pos != delimiter) break;
        }
        known |= line_known;
        always_known &= line_known;
    }
    return (always_known & seen[STARTS_WITH_DIGIT]) || sl_count_bits(always_known) >= MIN_QUOTED_DELIMITERS;
}

bool sl_lines_are_rows(sl_text record, const sl_dialect *dialect, bool valid_width, bool has_bare_quote) {
    const bool is_valid = valid_width && !has_bare_quote;
    size_t line_count = 0, row_count = 0;
    line_info last = {};
    for (const char *pos = record.data; pos < record.data + record.len; pos++) {
        if (sl_is_line_end(*pos)) continue;
        last = analyze_line(pos, dialect);
        if (is_valid && !last.is_row) return false;
        pos = last.end;
        line_count++;
        row_count += last.is_row;
    }
    if (line_count < 2) return false;
    /* The apparent closing quote is really an opening quote in a valid row. */
    if (!is_valid && last.is_row && last.well_quoted) return true;
    if (!valid_width) return 2 * row_count > line_count;
    if (row_count < line_count) return false;
    return (line_count - 2) * (dialect->min_cells - 1) >= MIN_QUOTED_DELIMITERS ||
           (dialect->min_cells > 2 && has_consistent_columns(record, dialect->delimiter));
}
