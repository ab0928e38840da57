/* statement_splitter.h: splits a script into statements as psql does. PostgreSQL's parser cannot, since a script also
 * contains psql meta-commands and COPY data. */
#pragma once
#include "project/source.h"

typedef struct {
    const char *file;
    const char *cursor; /* the remaining text */
    int64_t line;       /* at `cursor` */
} sl_script;

/* Sets *out to the next statement, from its first token and without its semicolon; out->text is NULL at the end. Skips
 * DML statements and psql meta-commands. A meta-command that includes, generates or conditionally skips statements is
 * an error. */
[[nodiscard]] bool sl_script_next_statement(sl_script *script, sl_arena *arena, sl_config_entry *out, sl_error *err);
