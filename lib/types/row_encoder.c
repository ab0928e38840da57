/* Rows are encoded one tile at a time, column by column, so that each inner loop handles one type and format. Each row
 * of a tile is written to its own reserved region, and the rows are compacted at the end. */
#include "base/csv_quote.h"
#include "base/memory.h"
#include "base/multiversion.h"
#include "types/datetime_parser.h"
#include "types/number_types.h"
#include "types/text_cursor.h"
#include "types/vector_ops.h"

enum { TILE_ROWS = 64, LENGTH_FIELD_SIZE = 4, KEY_BLOCK_SIZE = 2048 };

typedef struct {
    size_t count;
    uint32_t row_indexes[TILE_ROWS]; /* rows that are not skipped */
    char *ends[TILE_ROWS];
} row_tile;

/* Returns nonzero if any byte of `word` is a comma, a quote, or a control character up to CR. */
static inline uint64_t has_special_byte(uint64_t word) {
    const uint64_t ones = 0x0101010101010101, commas = word ^ ones * ',', quotes = word ^ ones * '"';
    return (((commas - ones) & ~commas) | ((quotes - ones) & ~quotes) | ((word - ones * ('\r' + 1)) & ~word)) &
           ones * 0x80;
}

/* Calls sl_csv_put_cell only if `text` may need quotes. */
SL_INLINE char *put_csv_text(char *out, sl_text text) {
    if (!text.len) return sl_put_bytes(out, "\"\"", 2);
    char *end = sl_put_bytes(out, text.data, text.len);
    if (text.flags & SL_TEXT_PLAIN) return end;
    uint64_t special = 0;
    if (text.len >= 8) {
        for (uint32_t offset = 0; offset + 8 < text.len; offset += 8)
            special |= has_special_byte(sl_load_word(text.data + offset));
        special |= has_special_byte(sl_load_word(text.data + text.len - 8));
    } else {
        for (uint32_t offset = 0; offset < text.len; offset++) special |= text.data[offset] <= ',';
    }
    return special ? sl_csv_put_cell(out, text) : end;
}

/* The padding goes inside the quotes, if there are any. */
SL_INLINE char *put_csv_char(char *out, sl_text text, int32_t size) {
    const int64_t padding = size - (int64_t)sl_utf8_count_characters(text);
    if (padding <= 0) return put_csv_text(out, text);
    char *end = sl_csv_put_cell(out, text);
    const bool quoted = end != out + text.len;
    memset(end - quoted, ' ', (size_t)padding);
    if (quoted) end[padding - 1] = '"';
    return end + padding;
}

/* In the next three functions `id` is a constant, and a NULL result means to fall back to sl_types. */
SL_INLINE char *put_csv(sl_type_id id, const sl_type *type, const sl_value *value, char *out) {
    switch (id) {
    case SL_BIGINT: return sl_format_integer(out, value->integer);
    case SL_NUMERIC: return sl_format_decimal_fast(out, value->decimal);
    case SL_STRING: return put_csv_text(out, value->text);
    case SL_CHAR: return put_csv_char(out, value->text, type->size);
    case SL_ENUM: return put_csv_text(out, sl_text_from_cstr(type->enumeration->labels[value->integer]));
    default: return nullptr;
    }
}

SL_INLINE char *put_binary(sl_type_id id, const sl_value *value, char *out) {
    switch (id) {
    case SL_INTEGER: return sl_put_big_endian(out, (uint64_t)value->integer, 4);
    case SL_BIGINT: return sl_put_big_endian(out, (uint64_t)value->integer, 8);
    case SL_NUMERIC: return sl_put_numeric_fast(out, value->decimal);
    case SL_STRING: return sl_put_bytes(out, value->text.data, value->text.len);
    default: return nullptr;
    }
}

SL_INLINE char *put_key(sl_type_id id, const sl_value *value, char *out) {
    if (id == SL_BIGINT) return sl_put_integer_key(out, value->integer);
    if (id != SL_STRING) return nullptr;
    out = sl_put_bytes(out, value->text.data, value->text.len);
    *out = '\0';
    return out + 1;
}

SL_INLINE char *put_cell(sl_row_format format, sl_type_id id, const sl_type *type, const sl_value *value, char *out) {
    char *end = nullptr;
    if (format == SL_ROW_CSV) {
        if (value && !(end = put_csv(id, type, value, out))) end = sl_types[type->id].format_text(type, value, out);
        if (!value) end = out;
        *end++ = ',';
    } else if (format == SL_ROW_BINARY) {
        end = out + LENGTH_FIELD_SIZE;
        if (value && !(end = put_binary(id, value, end)))
            end = sl_types[type->id].encode_binary(type, value, out + LENGTH_FIELD_SIZE);
        const uint32_t length = htobe32(value ? (uint32_t)(end - out - LENGTH_FIELD_SIZE) : UINT32_MAX);
        memcpy(out, &length, LENGTH_FIELD_SIZE);
    } else if (!value) {
        *out = (char)SL_NULL_KEY;
        end = out + 1;
    } else if (!(end = put_key(id, value, out))) {
        end = sl_types[type->id].encode_key(type, value, out);
    }
    return end;
}

SL_INLINE void put_cells(sl_row_format format, sl_type_id id, const sl_type *type, sl_vector column, row_tile *tile) {
    for (size_t i = 0, count = tile->count; i < count; i++) {
        const uint32_t row = tile->row_indexes[i];
        char *out = tile->ends[i];
        tile->ends[i] = column.states[row] == SL_PRESENT ? put_cell(format, id, type, &column.values[row], out)
                                                         : put_cell(format, id, type, nullptr, out);
    }
}

/* Neighbouring rows of an export mostly have the same day, whose text is then copied instead of computed. */
SL_INLINE void put_csv_datetimes(sl_type_id id, const sl_type *type, sl_vector column, row_tile *tile) {
    char date[SL_DATE_TEXT_SIZE + SL_WRITE_PADDING] = {};
    int64_t formatted_day = INT64_MIN;
    for (size_t i = 0, count = tile->count; i < count; i++) {
        const uint32_t row = tile->row_indexes[i];
        const sl_value *value = column.states[row] == SL_PRESENT ? &column.values[row] : nullptr;
        char *out = tile->ends[i];
        if (!value ||
            !(id == SL_DATE ? sl_is_day_in_range(value->integer) : sl_is_timestamp_in_range(value->integer))) {
            tile->ends[i] = put_cell(SL_ROW_CSV, SL_OPAQUE, type, value, out);
            continue;
        }
        const uint64_t since_min_day = (uint64_t)(value->integer - SL_MIN_DAY * SL_DAY);
        const int64_t day = id == SL_DATE ? value->integer : (int64_t)(since_min_day / SL_DAY) + SL_MIN_DAY;
        if (day != formatted_day) sl_format_date(date, formatted_day = day);
        out = sl_put_bytes(out, date, SL_DATE_TEXT_SIZE);
        if (id != SL_DATE) {
            *out = ' ';
            out = sl_format_time(out + 1, since_min_day % SL_DAY);
        }
        if (id == SL_TIMESTAMPTZ) out = sl_put_bytes(out, "+00", 3);
        *out = ',';
        tile->ends[i] = out + 1;
    }
}

static void put_csv_column(const sl_type *type, sl_vector column, row_tile *tile) {
#define PUT_AS(id) put_cells(SL_ROW_CSV, id, type, column, tile)
    switch (type->id) {
    case SL_SMALLINT:
    case SL_INTEGER:
    case SL_BIGINT: PUT_AS(SL_BIGINT); break;
    case SL_NUMERIC: PUT_AS(SL_NUMERIC); break;
    case SL_CHAR: PUT_AS(SL_CHAR); break;
    case SL_ENUM: PUT_AS(SL_ENUM); break;
    case SL_DATE: put_csv_datetimes(SL_DATE, type, column, tile); break;
    case SL_TIMESTAMP: put_csv_datetimes(SL_TIMESTAMP, type, column, tile); break;
    case SL_TIMESTAMPTZ: put_csv_datetimes(SL_TIMESTAMPTZ, type, column, tile); break;
    default:
        if (sl_types[type->id].is_text) PUT_AS(SL_STRING);
        else PUT_AS(SL_OPAQUE);
    }
#undef PUT_AS
}

/* Types with the same encoder share a loop. */
static void put_binary_column(const sl_type *type, sl_vector column, row_tile *tile) {
#define PUT_AS(id) put_cells(SL_ROW_BINARY, id, type, column, tile)
    const sl_type_ops *ops = &sl_types[type->id];
    if (ops->encode_binary == sl_types[SL_INTEGER].encode_binary) PUT_AS(SL_INTEGER);
    else if (ops->encode_binary == sl_types[SL_BIGINT].encode_binary) PUT_AS(SL_BIGINT);
    else if (ops->encode_binary == sl_types[SL_STRING].encode_binary || !ops->encode_binary) PUT_AS(SL_STRING);
    else if (type->id == SL_NUMERIC) PUT_AS(SL_NUMERIC);
    else PUT_AS(SL_OPAQUE);
#undef PUT_AS
}

static void put_key_column(const sl_type *type, sl_vector column, row_tile *tile) {
    const sl_type_ops *ops = &sl_types[type->id];
    if (ops->encode_key == sl_types[SL_BIGINT].encode_key) put_cells(SL_ROW_KEY, SL_BIGINT, type, column, tile);
    else if (ops->is_text && type->variant != SL_CITEXT) put_cells(SL_ROW_KEY, SL_STRING, type, column, tile);
    else put_cells(SL_ROW_KEY, SL_OPAQUE, type, column, tile);
}

/* Adds the variable part of each row's maximum size to `row_sizes`, and returns the fixed part. */
static size_t estimate_column_size(const sl_type *type, sl_vector column, const row_tile *tile, size_t *row_sizes) {
    if (type->id == SL_NUMERIC || type->id == SL_ENUM) {
        for (size_t i = 0; i < tile->count; i++) {
            const sl_value *value = &column.values[tile->row_indexes[i]];
            if (column.states[tile->row_indexes[i]] != SL_PRESENT) continue;
            if (type->id == SL_ENUM || value->decimal.limb_count || value->decimal.scale > SL_INT64_DIGITS)
                row_sizes[i] += sl_get_max_encoded_size(type, value);
        }
    } else if (sl_types[type->id].is_text) {
        for (size_t i = 0; i < tile->count; i++)
            if (column.states[tile->row_indexes[i]] == SL_PRESENT)
                row_sizes[i] += 2 * (size_t)column.values[tile->row_indexes[i]].text.len;
        return LENGTH_FIELD_SIZE + 1 + (type->id == SL_CHAR ? (size_t)SL_MAX(type->size, 0) : 0);
    }
    return type->id == SL_INTERVAL ? 2 * SL_MAX_FIXED_SIZE : SL_MAX_FIXED_SIZE;
}

/* A line that contains only \. would terminate a COPY, so it is quoted. */
static char *end_csv_row(char *start, char *end, size_t column_count) {
    if (end - start == 3 && column_count == 1 && memcmp(start, "\\.", 2) == 0)
        return sl_put_bytes(start, "\"\\.\"\n", 5);
    if (!column_count) end++;
    end[-1] = '\n';
    return end;
}

static void encode_tile(sl_row_format format, const sl_type *types, const sl_vector *columns, size_t column_count,
                        row_tile *tile, sl_arena *arena, sl_text *out) {
    size_t row_sizes[TILE_ROWS] = {}, fixed_size = 2 + SL_WRITE_PADDING, total = 0;
    for (size_t c = 0; c < column_count; c++)
        fixed_size += estimate_column_size(&types[c], columns[c], tile, row_sizes);
    for (size_t i = 0; i < tile->count; i++) total += row_sizes[i] += fixed_size;
    char *const first = sl_arena_alloc_bytes(arena, total), *start = first;
    for (size_t i = 0; i < tile->count; start += row_sizes[i++])
        tile->ends[i] = format == SL_ROW_BINARY ? sl_put_big_endian(start, column_count, 2) : start;
    for (size_t c = 0; c < column_count; c++) {
        if (format == SL_ROW_CSV) put_csv_column(&types[c], columns[c], tile);
        else if (format == SL_ROW_BINARY) put_binary_column(&types[c], columns[c], tile);
        else put_key_column(&types[c], columns[c], tile);
    }
    char *packed = start = first;
    for (size_t i = 0; i < tile->count; start += row_sizes[i++]) {
        const char *end = format == SL_ROW_CSV ? end_csv_row(start, tile->ends[i], column_count) : tile->ends[i];
        const size_t len = (size_t)(end - start);
        out[tile->row_indexes[i]] = sl_make_text(packed, len);
        if (packed + len <= start) sl_put_bytes(packed, start, len);
        else memmove(packed, start, len);
        packed += len;
    }
    sl_arena_truncate(arena, packed);
}

/* The keys of a single column are written contiguously, so they need no tile. */
SL_INLINE void put_single_column_keys(sl_type_id id, const sl_type *type, sl_vector column, size_t row_count,
                                      const uint8_t *skip_mask, sl_arena *arena, sl_text *out) {
    char *start = nullptr;
    size_t available = 0;
    for (size_t row = 0; row < row_count; row++) {
        if (skip_mask && skip_mask[row]) {
            out[row] = SL_TEXT("");
            continue;
        }
        const sl_value *value = column.states[row] == SL_PRESENT ? &column.values[row] : nullptr;
        const size_t max_size = SL_WRITE_PADDING + (!value || id == SL_BIGINT ? SL_MAX_FIXED_SIZE
                                                    : id == SL_STRING         ? (size_t)value->text.len + 1
                                                                              : sl_get_max_encoded_size(type, value));
        if (!start || max_size > available) start = sl_arena_alloc_bytes(arena, available = max_size + KEY_BLOCK_SIZE);
        out[row] = sl_make_text(start, (size_t)(put_cell(SL_ROW_KEY, id, type, value, start) - start));
        start += out[row].len;
        available -= out[row].len;
    }
}

static void encode_single_column_keys(const sl_type *type, sl_vector column, size_t row_count, const uint8_t *skip_mask,
                                      sl_arena *arena, sl_text *out) {

    const sl_type_ops *ops = &sl_types[type->id];
    if (ops->encode_key == sl_types[SL_BIGINT].encode_key)
        put_single_column_keys(SL_BIGINT, type, column, row_count, skip_mask, arena, out);
    else if (ops->is_text && type->variant != SL_CITEXT)
        put_single_column_keys(SL_STRING, type, column, row_count, skip_mask, arena, out);
    else put_single_column_keys(SL_OPAQUE, type, column, row_count, skip_mask, arena, out);
}

SL_MULTIVERSION void sl_encode_rows(sl_row_format format, const sl_type *types, const sl_vector *columns,
                                    size_t column_count, size_t row_count, const uint8_t *skip_mask, sl_arena *arena,
                                    sl_text *out) {
    if (format == SL_ROW_KEY && column_count == 1) {
        encode_single_column_keys(types, columns[0], row_count, skip_mask, arena, out);
        return;
    }
    row_tile tile;
    for (uint32_t row = 0; row < row_count;) {
        for (tile.count = 0; row < row_count && tile.count < TILE_ROWS; row++) {
            if (skip_mask && skip_mask[row]) out[row] = SL_TEXT("");
            else tile.row_indexes[tile.count++] = row;
        }
        encode_tile(format, types, columns, column_count, &tile, arena, out);
    }
}
