#include "cli/options.h"

#include <getopt.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/memory_limit.h"
#include "cli/resource_limits.h"

enum {
    OPTION_DIRECTORY,
    OPTION_QUIET,
    OPTION_VERBOSE,
    OPTION_JSON,
    OPTION_THREADS,
    OPTION_MEMORY,
    OPTION_STRICT,
    OPTION_HELP,
    OPTION_VERSION,
    COMMON_COUNT
};
enum {
    FIRST_CODE = 256, /* getopt code of an option = FIRST_CODE + its index */
    MAX_THREADS = 256,
    MEMORY_PER_THREAD = 16 << 20, /* its own buffers take about a quarter of this, and cannot spill */
    MIN_THREAD_LIMIT = 4,
    MAX_DEFAULT_THREADS = 32, /* one pipeline does not scale beyond this */
    MEMORY_DIVISOR = 3,       /* leaves memory for the warehouse and the page cache */
};

static const sl_option common_options[COMMON_COUNT] = {
    [OPTION_DIRECTORY] = {.name = "directory", .argument = "DIR", .help = "work in the project directory DIR"},
    [OPTION_QUIET] = {.name = "quiet", .help = "log only errors"},
    [OPTION_VERBOSE] = {.name = "verbose", .help = "also log debug messages"},
    [OPTION_JSON] = {.name = "json", .help = "write the result to standard output as JSON"},
    [OPTION_THREADS] = {.name = "threads", .argument = "N", .help = "threads to use (default: one per processor)"},
    [OPTION_MEMORY] = {.name = "memory",
                       .argument = "SIZE",
                       .help = "memory to use, such as 512M (default: 1/3 of RAM)"},
    [OPTION_STRICT] = {.name = "strict", .help = "exit 1 if any row is rejected"},
    [OPTION_HELP] = {.name = "help", .help = "show this help"},
    [OPTION_VERSION] = {.name = "version", .help = "show the version"},
};
static const char short_options[COMMON_COUNT] = {
    [OPTION_DIRECTORY] = 'C', [OPTION_QUIET] = 'q', [OPTION_VERBOSE] = 'v', [OPTION_HELP] = 'h'};

static const sl_option *get_option(const sl_program *program, size_t index) {
    return index < COMMON_COUNT ? &common_options[index] : &program->options[index - COMMON_COUNT];
}

static void print_option(const sl_option *option, char letter) {
    char usage[64];
    snprintf(usage, sizeof usage, "--%s %s", option->name, option->argument ? option->argument : "");
    if (letter) printf("  -%c, %-23s %s\n", letter, usage, option->help);
    else printf("      %-23s %s\n", usage, option->help);
}

void sl_options_print_help(const sl_program *program) {
    printf("Usage: %s [OPTION]...\n%s\n\nOptions:\n", program->name, program->description);
    for (size_t i = 0; i < program->option_count; i++) print_option(&program->options[i], 0);
    for (size_t i = 0; i < COMMON_COUNT; i++) print_option(&common_options[i], short_options[i]);
    printf("\nExample:\n  %s\n\n"
           "Exit codes:\n"
           "  0  success\n"
           "  1  data error; all other data was processed\n"
           "  2  invalid arguments, config or ddl.sql; nothing changed\n"
           "  3  disk, lock or database error; nothing changed\n",
           program->example);
}

static bool parse_thread_count(const char *text, size_t *thread_count, sl_error *err) {
    if (!text) {
        const size_t cpu_count = sl_get_cpu_count();
        *thread_count = SL_MIN(cpu_count, MAX_DEFAULT_THREADS);
        return true;
    }
    char *end = nullptr;
    const long count = strtol(text, &end, 10);
    if (*end || count < 1 || count > MAX_THREADS)
        return sl_fail(err, SL_BAD_SETUP, "--threads takes a number from 1 to %d, not \"%s\"", MAX_THREADS, text);
    *thread_count = (size_t)count;
    return true;
}

/* Returns the number of bytes in `unit` (K, kB, MiB, ...), or 0 if it is not a size unit. */
static double parse_size_unit(const char *unit) {
    static const char prefixes[] = "kmgt";
    if (!*unit || strcasecmp(unit, "b") == 0) return 1;
    const char *prefix = strchr(prefixes, *unit | 0x20);
    if (!prefix || (unit[1] && strcasecmp(unit + 1, "b") != 0 && strcasecmp(unit + 1, "ib") != 0)) return 0;
    return (double)(SL_KIB << 10 * (prefix - prefixes));
}

static bool parse_memory_size(const char *text, size_t *memory, sl_error *err) {
    if (!text) {
        const size_t available = sl_get_memory_limit();
        *memory = available / MEMORY_DIVISOR;
        sl_set_unspillable_limit(2 * (available - *memory)); /* all that the default leaves free */
        return true;
    }
    char *unit = nullptr;
    const double number = strtod(text, &unit);
    const double bytes = number * parse_size_unit(unit + strspn(unit, " "));
    if (!(bytes >= (double)(64 * SL_KIB) && bytes <= (double)(SIZE_MAX / 16)))
        return sl_fail(err, SL_BAD_SETUP, "--memory takes a size such as 512M or 2G, not \"%s\"", text);
    *memory = (size_t)bytes;
    sl_set_unspillable_limit(*memory);
    return true;
}

static bool report_invalid_option(const sl_program *program, int code, const char *argument, sl_error *err) {
    if (code == ':') return sl_fail(err, SL_BAD_SETUP, "%s needs a value", argument);
    if (optopt >= FIRST_CODE)
        return sl_fail(err, SL_BAD_SETUP, "--%s takes no value",
                       get_option(program, (size_t)optopt - FIRST_CODE)->name);
    if (optopt) {
        sl_error_set(err, SL_BAD_SETUP, "there is no option -%c", optopt);
        return sl_fail_hint(err, "See %s --help. Put -- before a value that starts with a dash.", program->name);
    }
    sl_arena arena = {};
    sl_names names = {};
    for (size_t i = 0; i < COMMON_COUNT + program->option_count; i++)
        sl_names_add(&names, sl_arena_printf(&arena, "--%s", get_option(program, i)->name), &arena);
    const char *name = sl_arena_strdup(&arena, sl_make_text(argument, strcspn(argument, "=")));
    sl_error_set(err, SL_BAD_SETUP, "there is no option %s", name);
    sl_hint_nearest(err, names, name);
    sl_arena_free(&arena);
    return false;
}

/* Whether getopt took the next option for the FILE of `option`, as in `--print --verbose FILE`. */
static bool has_option_as_file(const sl_option *option, const char *last_argument) {
    if (!option->argument || strcmp(option->argument, "FILE") != 0 || optarg != last_argument || optarg[0] != '-')
        return false;
    return optarg[1] == '-' || (optarg[1] && !optarg[2] && memchr(short_options, optarg[1], sizeof short_options));
}

/* Stores the value of each option: common options in `values`, the others through sl_option.value. */
static bool parse_arguments(const sl_program *program, int argc, char **argv, const char **values, sl_error *err) {
    const size_t count = COMMON_COUNT + program->option_count;
    struct option *long_options = sl_alloc(count + 1, sizeof *long_options);
    for (size_t i = 0; i < count; i++) {
        const sl_option *option = get_option(program, i);
        long_options[i] =
            (struct option){.name = option->name, .has_arg = option->argument != nullptr, .val = FIRST_CODE + (int)i};
    }
    bool ok = true;
    const sl_option *deferred = nullptr; /* takes the first operand as its value */
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, ":C:qvh", long_options, nullptr)) != -1;) {
        if (code == '?' || code == ':') { /* continue parsing, since a later --json still applies */
            ok = ok && report_invalid_option(program, code, argv[optind - 1], err);
            continue;
        }
        const size_t index =
            (size_t)(code >= FIRST_CODE
                         ? code - FIRST_CODE
                         : (const char *)memchr(short_options, code, sizeof short_options) - short_options);
        const sl_option *option = get_option(program, index);
        const char **value = index < COMMON_COUNT ? &values[index] : option->value;
        if (ok && *value && option->argument && index >= COMMON_COUNT)
            ok = sl_fail(err, SL_BAD_SETUP, "--%s is given twice, and takes one %s per run", option->name,
                         option->argument);
        *value = option->argument ? optarg : option->name;
        if (has_option_as_file(option, argv[optind - 1])) {
            deferred = option;
            optind--;
        }
    }
    free(long_options);
    if (ok && deferred && optind == argc) return sl_fail(err, SL_BAD_SETUP, "--%s needs a value", deferred->name);
    if (ok && deferred) *deferred->value = argv[optind++];
    return ok;
}

bool sl_options_parse(const sl_program *program, int argc, char **argv, sl_cli_options *cli, sl_run_context *run,
                      sl_error *err) {
    const char *values[COMMON_COUNT] = {};
    const bool parsed = parse_arguments(program, argc, argv, values, err);
    *cli = (sl_cli_options){.directory = values[OPTION_DIRECTORY],
                            .verbosity = SL_NORMAL,
                            .help = values[OPTION_HELP],
                            .version = values[OPTION_VERSION]};
    if (values[OPTION_VERBOSE]) cli->verbosity = SL_VERBOSE;
    if (values[OPTION_QUIET]) cli->verbosity = SL_QUIET;
    run->json = values[OPTION_JSON];
    run->strict = values[OPTION_STRICT];
    if (!parsed) return false;
    run->operands = (sl_names){.items = (const char **)argv + optind, .count = (size_t)(argc - optind)};

    bool takes_operands = cli->help;
    for (size_t i = 0; i < program->option_count; i++) {
        const sl_option *option = &program->options[i];
        if (!*option->value) continue;
        if (option->uses_stdout && run->json)
            return sl_fail(err, SL_BAD_SETUP, "--%s and --json both write to standard output; give one", option->name);
        takes_operands |= option->takes_operands;
        cli->read_only |= option->read_only;
    }
    if (run->operands.count && !takes_operands) {
        sl_error_set(err, SL_BAD_SETUP, "unexpected argument \"%s\"", run->operands.items[0]);
        return sl_fail_hint(err, "A project's directory is given with -C DIR. See %s --help.", program->name);
    }
    if (!parse_thread_count(values[OPTION_THREADS], &run->thread_count, err) ||
        !parse_memory_size(values[OPTION_MEMORY], &run->memory_limit, err))
        return false;
    run->thread_count =
        SL_MIN(run->thread_count, SL_MAX(run->memory_limit / MEMORY_PER_THREAD, (size_t)MIN_THREAD_LIMIT));
    return true;
}
