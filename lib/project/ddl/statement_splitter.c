#include "project/ddl/statement_splitter.h"

#include <ctype.h>

#include "base/memory.h"
#include "types/text_cursor.h"

/* Lexer state for one statement. */
typedef struct {
    const char *start; /* NULL until the first token */
    int64_t line;
    sl_text first, previous;
    size_t bracket_depth, block_depth; /* a block is BEGIN ATOMIC, or a CASE within it */
    bool has_copy_data;                /* COPY ... FROM STDIN */
    bool maybe_unterminated;           /* may include the next statement */
} statement_state;

static void advance_cursor(sl_script *script, const char *end) {
    for (; script->cursor < end; script->cursor++) script->line += *script->cursor == '\n';
}

static bool is_identifier_byte(char byte) { return isalnum((unsigned char)byte) || byte == '_' || (byte & 0x80); }

/* The three find functions return the end of the construct that starts at `p`, or NULL if it is unterminated. */

static const char *find_comment_end(const char *p) {
    for (size_t depth = 0; *p;) {
        const int delta = (p[0] == '/' && p[1] == '*') - (p[0] == '*' && p[1] == '/');
        depth += (size_t)delta;
        p += delta ? 2 : 1;
        if (depth == 0) return p;
    }
    return nullptr;
}

static const char *find_quote_end(const char *p, bool allow_escapes) {
    const char quote = *p;
    for (p++; *p; p++) {
        if ((allow_escapes && *p == '\\' && p[1]) || (*p == quote && p[1] == quote)) p++;
        else if (*p == quote) return p + 1;
    }
    return nullptr;
}

static const char *find_dollar_quote_end(const char *p) {
    size_t tag_length = 1;
    while (is_identifier_byte(p[tag_length])) tag_length++;
    if (p[tag_length++] != '$' || isdigit((unsigned char)p[1])) return p + 1;
    for (const char *close = p + tag_length; (close = strchr(close, '$')); close++)
        if (strncmp(close, p, tag_length) == 0) return close + tag_length;
    return nullptr;
}

static void record_word(statement_state *s, sl_text word) {
    if (!s->first.data) s->first = word;
    else if (sl_is_word_in_list(word, "create alter")) s->maybe_unterminated = true;
    if (sl_is_word_in_list(s->first, "copy") && sl_is_word_in_list(s->previous, "from") &&
        sl_is_word_in_list(word, "stdin"))
        s->has_copy_data = true;
    if ((sl_is_word_in_list(s->previous, "begin") && sl_is_word_in_list(word, "atomic")) ||
        (s->block_depth && sl_is_word_in_list(word, "case")))
        s->block_depth++;
    if (s->block_depth && sl_is_word_in_list(word, "end")) s->block_depth--;
    s->previous = word;
}

static const char *scan_token(const char *p, statement_state *s) {
    if (*p == '\'' || *p == '"') return find_quote_end(p, false);
    if ((*p | 0x20) == 'e' && p[1] == '\'') return find_quote_end(p + 1, true);
    if (*p == '$') return find_dollar_quote_end(p);
    if (*p == '/' && p[1] == '*') return nullptr; /* only an unterminated comment gets here */
    if (*p == '(') s->bracket_depth++;
    if (*p == ')' && s->bracket_depth) s->bracket_depth--;
    if (!is_identifier_byte(*p)) return p + 1;
    const char *end = p;
    while (is_identifier_byte(*end) || *end == '$') end++;
    record_word(s, sl_make_text(p, (size_t)(end - p)));
    return end;
}

static bool skip_copy_data(sl_script *script, sl_error *err) {
    const char *end = strstr(script->cursor, "\n\\.");
    while (end && end[3] && end[3] != '\n') end = strstr(end + 1, "\n\\.");
    if (!end)
        return sl_fail_setup(err, script->file, script->line, "the rows of this COPY are not ended by a line \\.");
    advance_cursor(script, end + 3);
    return true;
}

static bool skip_meta_command(sl_script *script, sl_error *err) {
    const sl_text line = sl_make_text(script->cursor, strcspn(script->cursor, "\n"));
    const sl_text command = sl_make_text(line.data + 1, strcspn(line.data + 1, " \t\n"));
    if (sl_is_word_in_list(command, "i ir include include_relative if gexec")) {
        sl_fail_setup(err, script->file, script->line, "psql's \\%.*s cannot be followed here", SL_TEXT_ARGS(command));
        return sl_fail_hint(err, "Write the statements themselves in this file.");
    }
    statement_state copy = {};
    for (const char *p = command.data; sl_is_word_in_list(command, "copy") && p && p < line.data + line.len;)
        p = scan_token(p, &copy);
    advance_cursor(script, line.data + line.len);
    return !copy.has_copy_data || skip_copy_data(script, err);
}

/* Advances to the end of the next statement: a semicolon, a psql meta-command, or the end of the text. */
static void scan_statement(sl_script *script, statement_state *s) {
    for (const char *p; *(p = script->cursor) && *p != '\\' && (*p != ';' || s->bracket_depth || s->block_depth);) {
        const char *end = nullptr;
        if (isspace((unsigned char)*p)) end = p + 1;
        else if (p[0] == '-' && p[1] == '-') end = p + strcspn(p, "\n");
        else if (p[0] == '/' && p[1] == '*') end = find_comment_end(p);
        if (!end && !s->start) s->start = p, s->line = script->line;
        if (!end) end = scan_token(p, s);
        s->maybe_unterminated |= !end;
        advance_cursor(script, end ? end : p + strlen(p));
    }
    s->maybe_unterminated |= s->bracket_depth > 0;
}

/* Replaces unquoted no-break spaces, common in text pasted from web pages, which PostgreSQL would lex as letters. */
static char *copy_normalizing_spaces(sl_text text, sl_arena *arena) {
    char *copy = sl_arena_strdup(arena, text);
    statement_state unused = {};
    for (char *p = copy; p && *p;) {
        if (p[0] == '-' && p[1] == '-') {
            p += strcspn(p, "\n");
        } else if (p[0] == '/' && p[1] == '*') {
            p = (char *)find_comment_end(p);
        } else {
            char *end = (char *)scan_token(p, &unused);
            const bool is_unquoted = end && is_identifier_byte(*p) && end[-1] != '\'';
            for (char *space = p; is_unquoted && (space = memmem(space, (size_t)(end - space), "\u00A0", 2));)
                space[0] = space[1] = ' ';
            p = end;
        }
    }
    return copy;
}

bool sl_script_next_statement(sl_script *script, sl_arena *arena, sl_config_entry *out, sl_error *err) {
    *out = (sl_config_entry){.file = script->file};
    while (*script->cursor && !out->text) {
        statement_state s = {};
        scan_statement(script, &s);
        if (s.start && (s.maybe_unterminated || !sl_is_word_in_list(s.first, "insert update delete copy merge"))) {
            const char *text =
                copy_normalizing_spaces(sl_make_text(s.start, (size_t)(script->cursor - s.start)), arena);
            if (sl_text_trim(sl_text_from_cstr(text)).len) out->text = text;
            out->line = s.line;
        }
        if (*script->cursor == ';') script->cursor++;
        else if (*script->cursor && !skip_meta_command(script, err)) return false;
        if (s.has_copy_data && !skip_copy_data(script, err)) return false;
    }
    return true;
}
