/* function_names.h: the functions of PostgreSQL and of the extensions that ship with it. */
#pragma once

typedef struct {
    const char *extension; /* "pg_catalog" for built-in functions and types. May have several entries */
    const char *names;     /* separated by spaces */
} sl_function_names;

extern const sl_function_names sl_postgres_function_names[]; /* ends with an empty entry */
