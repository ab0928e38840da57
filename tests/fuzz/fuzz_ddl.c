/* Any input used as ddl.sql either yields tables or fails with SL_BAD_SETUP and a message. */
#include <stdlib.h>

#include "project/ddl/ddl.h"
#include "project/text_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Random input rarely forms a statement, so each non-ASCII byte expands to one of these phrases. */
static const char PHRASES[] =
    "create table t (|create table u (|);|a int|b text|, |primary key|unique|(a)|(a, b)|references t|foreign key|"
    "check (a > 0)|default|not null|alter table t|alter table u|add|drop|column|constraint c|alter column a|set|type|"
    "create type e as enum ('x');|create domain d as|e|d|serial|numeric(5,2)|varchar(3)|[]|generated always "
    "as|identity|"
    "stored|create unique index i on t|create index on|like t|including all|partition by list (a)|partition of t|"
    "attach partition u|for values in (1)|create sequence s|owned by t.a|nextval('s')|create schema x;|x.|"
    "set search_path =|create view v as select 1|comment on|is 'x'|table t|drop table t;|drop index i;|using index i|"
    "alter type e add value|alter domain d|copy t from stdin;\n|\\.\n|$$|begin atomic|end;|"
    "create function f() returns t|if not exists|if exists|on delete cascade|null|::|where|deferrable|only";

static const char *expand_phrases(sl_text bytes, sl_arena *arena) {
    sl_names phrases = {}, parts = {};
    char *rest = sl_arena_strdup(arena, SL_TEXT(PHRASES));
    do sl_names_add(&phrases, strsep(&rest, "|"), arena);
    while (rest);
    for (size_t i = 0; i < bytes.len; i++) {
        const uint8_t byte = (uint8_t)bytes.data[i];
        const char *phrase = phrases.items[byte % 128U % phrases.count];
        sl_names_add(&parts, byte < 128 ? sl_arena_printf(arena, "%c", byte) : sl_arena_printf(arena, " %s ", phrase),
                     arena);
    }
    return sl_names_join(parts, "", arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sl_project project = {};
    sl_error err = {};
    const sl_text bytes = sl_make_text((const char *)data, size);
    const char *text = size && *data == '#' ? sl_text_file_decode(sl_make_text(bytes.data + 1, size - 1), "ddl.sql",
                                                                  &project.arena, &err)
                                            : expand_phrases(bytes, &project.arena);
    const bool ok = text && sl_ddl_parse(text, &project, &err);
    if (ok ? project.table_count == 0 : err.status != SL_BAD_SETUP || !*err.message) abort();
    sl_project_free_members(&project);
    return 0;
}
