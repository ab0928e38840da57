#include "stage/init/render.h"

#include "base/memory.h"
#include "project/sql.h"
#include "types/text_cursor.h"

enum { MAX_LISTED_FILES = 3, MAX_NAME_WIDTH = 32, TYPE_WIDTH = 12 };

static const char DDL_HEADER[] =
    "-- Drafted by stage --init. Each comment gives the evidence for a guess: change what is wrong.\n"
    "-- A key that is doubtful, or would cost some of today's rows, is only proposed, at the end.\n";

/* Ends the line with a comment. `text` is escaped, since file names in it may contain a line break. */
static void add_comment(sl_buffer *out, const char *prefix, const char *text) {
    sl_buffer_printf(out, "%s ", prefix);
    sl_escape_for_terminal(out, sl_text_from_cstr(text));
    sl_buffer_add_byte(out, '\n');
}

static const char *quote_if_needed(const char *name, sl_arena *arena) {
    sl_tokens tokens;
    sl_error unused;
    const bool is_plain = !sl_is_digit(*name) && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")] &&
                          sl_sql_tokenize(&(sl_config_entry){.text = name, .file = ""}, arena, &tokens, &unused) &&
                          tokens.items[0]->keyword_kind <= PG_QUERY__KEYWORD_KIND__UNRESERVED_KEYWORD;
    return is_plain ? name : sl_sql_quote_identifier(name, arena);
}

const char *sl_render_key(const sl_inferred_table *table, sl_arena *arena) {
    sl_names names = {};
    for (size_t i = 0; i < table->key.count; i++)
        sl_names_add(&names, quote_if_needed(table->columns[table->key.column_indexes[i]].name, arena), arena);
    return sl_names_join(names, ", ", arena);
}

static const char *describe_files(const sl_inferred_table *table, sl_arena *arena) {
    sl_names names = {};
    for (size_t i = 0; i < SL_MIN(table->file_count, MAX_LISTED_FILES); i++)
        sl_names_add(&names, table->files[i].name, arena);
    if (table->file_count > MAX_LISTED_FILES)
        sl_names_add(&names, sl_arena_printf(arena, "and %zu more", table->file_count - MAX_LISTED_FILES), arena);
    return sl_arena_printf(arena, "%llu row%s in %s", SL_PLURAL_ARGS(table->row_count),
                           sl_names_join(names, ", ", arena));
}

static void add_columns(sl_buffer *out, const sl_inferred_table *table, sl_arena *arena) {
    size_t width = 0;
    for (size_t i = 0; i < table->column_count; i++)
        width = SL_MAX(width, strlen(quote_if_needed(table->columns[i].name, arena)));
    for (size_t i = 0; i < table->column_count; i++) {
        const sl_inferred_column *column = &table->columns[i];
        const bool is_last = i + 1 == table->column_count && (!table->key.count || table->key.proposed);
        const uint64_t blank_count = sl_count_blanks(table, column);
        sl_buffer_printf(out, "    %-*s %-*s ", (int)SL_MIN(width, MAX_NAME_WIDTH),
                         quote_if_needed(column->name, arena), TYPE_WIDTH,
                         sl_arena_printf(arena, "%s%s", sl_get_short_type_name(column->type), is_last ? "" : ","));
        add_comment(out, "--",
                    blank_count && blank_count < table->row_count
                        ? sl_arena_printf(arena, "%s; %llu blank%s", column->rationale, SL_PLURAL_ARGS(blank_count))
                        : column->rationale);
    }
}

static void add_table(sl_buffer *out, const sl_inferred_table *table, sl_arena *arena) {
    sl_buffer_add_byte(out, '\n');
    add_comment(out, "--", describe_files(table, arena));
    if (!table->key.count) add_comment(out, "--", "No key was found, so every row is kept, identical ones too.");
    sl_buffer_printf(out, "CREATE TABLE %s (\n", quote_if_needed(table->source.name, arena));
    add_columns(out, table, arena);
    if (table->key.count && !table->key.proposed) {
        sl_buffer_printf(out, "    PRIMARY KEY (%s) ", sl_render_key(table, arena));
        add_comment(out, "--", table->key.rationale);
    }
    sl_buffer_add_string(out, ");\n");
}

static void add_constraint(sl_buffer *out, const sl_inferred_table *table, bool proposed, const char *rationale,
                           const char *constraint, sl_arena *arena) {
    sl_buffer_add_byte(out, '\n');
    add_comment(out, "--", proposed ? sl_arena_printf(arena, "Proposed: %s", rationale) : rationale);
    sl_buffer_printf(out, "%sALTER TABLE %s ADD %s;\n", proposed ? "-- " : "",
                     quote_if_needed(table->source.name, arena), constraint);
}

static void add_foreign_keys(sl_buffer *out, const sl_inferred_project *project, bool proposed, sl_arena *arena) {
    for (const sl_inferred_table *table = project->tables; table < project->tables + project->table_count; table++)
        for (size_t i = 0; i < table->foreign_key_count; i++) {
            const sl_inferred_foreign_key *key = &table->foreign_keys[i];
            if (key->proposed != proposed) continue;
            add_constraint(out, table, proposed, key->rationale,
                           sl_arena_printf(arena, "FOREIGN KEY (%s) REFERENCES %s (%s)",
                                           quote_if_needed(table->columns[key->column_index].name, arena),
                                           quote_if_needed(key->parent->source.name, arena),
                                           sl_render_key(key->parent, arena)),
                           arena);
        }
}

void sl_render_ddl(const sl_inferred_project *project, sl_buffer *out) {
    sl_arena arena = {};
    sl_buffer_add_string(out, DDL_HEADER);
    for (size_t i = 0; i < project->table_count; i++) add_table(out, &project->tables[i], &arena);
    add_foreign_keys(out, project, false, &arena);
    for (const sl_inferred_table *table = project->tables; table < project->tables + project->table_count; table++)
        if (table->key.proposed)
            add_constraint(out, table, true, table->key.rationale,
                           sl_arena_printf(&arena, "PRIMARY KEY (%s)", sl_render_key(table, &arena)), &arena);
    add_foreign_keys(out, project, true, &arena);
    sl_arena_free(&arena);
}

/* Appends the setting if `chosen` is nonzero; else, if some value is ambiguous, a commented-out line to edit. */
static void add_choice(sl_buffer *out, const char *key, const char *const *choices, int chosen, const uint64_t *votes,
                       const char *example) {
    if (chosen)
        sl_buffer_printf(out, "# Shown by %llu value%s, and contradicted by none.\n%s = %s\n",
                         SL_PLURAL_ARGS(votes[chosen]), key, choices[chosen]);
    else if (votes[0])
        sl_buffer_printf(
            out, "# The files do not agree on %llu value%s like %s, or do not say: choose %s or %s.\n#%s = %s\n",
            SL_PLURAL_ARGS(votes[0]), example, choices[1], choices[2], key, choices[1]);
}

static void add_text_setting(sl_buffer *out, const char *key, const char *text) {
    const bool needs_quotes =
        strchr(text, '|') || strchr("\"' \xE2", *text) || text[strlen(text) - 1] == ' '; /* E2 starts a curly quote */
    const char *quote = !needs_quotes ? "" : strchr(text, '"') ? "'" : "\"";
    sl_buffer_printf(out, "%s = %s%s%s\n", key, quote, text, quote);
}

static void add_inferred_setting(sl_buffer *out, sl_inferred_setting setting) {
    if (!setting.line) return;
    add_comment(out, "#", setting.rationale);
    sl_buffer_printf(out, "%s%s\n", setting.proposed ? "#" : "", setting.line);
}

static void add_aliases(sl_buffer *out, const sl_source *source) {
    const char *section_header = "\n[columns]\n# A column's name, then the headers that feed it, separated by |.\n";
    for (const sl_alias *alias = source->aliases; alias < source->aliases + source->alias_count; alias++) {
        if (strcmp(alias->headers.items[0], alias->name) == 0) continue;
        sl_buffer_add_string(out, section_header);
        add_text_setting(out, alias->name, alias->headers.items[0]);
        section_header = "";
    }
}

void sl_render_source(const sl_inferred_table *table, sl_buffer *out) {
    static const char *const orders[SL_ORDER_COUNT] = {"", "dmy", "mdy", "ymd"};
    static const char *const separators[SL_SEPARATOR_COUNT] = {"", "point", "comma"};
    const sl_source *source = &table->source;
    sl_arena arena = {};
    sl_buffer_add_string(out, "[source]\n");
    add_comment(out, "#", describe_files(table, &arena));
    if (table->file_count > 1) add_comment(out, "#", "These are one source because their names and headers are alike.");
    if (table->has_exact_patterns)
        add_comment(out, "#", "A wider pattern would find other files too: widen it as far as you can.");
    sl_buffer_printf(out, "files = %s\n", sl_names_join(source->patterns, "\n    | ", &arena));
    if (source->sheet) add_text_setting(out, "sheet", source->sheet);
    if (source->encoding)
        sl_buffer_printf(out, "# Guessed from the bytes: check that the words read correctly.\nencoding = %s\n",
                         source->encoding);
    if (source->header_names.count)
        sl_buffer_printf(out, "# The first row looks like data, so the columns are numbered.\nheader = %s\n",
                         sl_names_join(source->header_names, " | ", &arena));
    add_choice(out, "dates", orders, (int)source->dates, table->format_stats.order_counts, "03/04/2024");
    add_choice(out, "decimal", separators, (int)source->decimal, table->format_stats.separator_counts, "1.234");
    sl_names optional = {};
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].file_count < table->file_count) sl_names_add(&optional, table->columns[i].name, &arena);
    if (optional.count)
        sl_buffer_printf(out, "# Only some of the files have these.\noptional = %s\n",
                         sl_names_join(optional, " | ", &arena));
    add_inferred_setting(out, table->mode);
    add_inferred_setting(out, table->parts);
    add_inferred_setting(out, table->overlap);
    add_aliases(out, source);
    sl_arena_free(&arena);
}

void sl_render_rules(const sl_inferred_table *table, sl_buffer *out) {
    const bool has_latest = table->latest && table->key.count;
    if (has_latest || table->replace_by.line || table->unpivot.line) sl_buffer_add_string(out, "[table]\n");
    add_inferred_setting(out, table->unpivot);
    add_inferred_setting(out, table->replace_by);
    if (!has_latest) return;
    add_comment(out, "#", "By its name, it tells which of two rows with one key is the newer.");
    add_comment(out, "# The key has", table->key.rationale);
    if (table->key.proposed) add_comment(out, "#", "Remove the next # if you adopt the key that ddl.sql proposes.");
    sl_buffer_printf(out, "%slatest = %s\n", table->key.proposed ? "#" : "", table->latest->name);
}
