#include "base/memory.h"
#include "transform/run.h"

static sl_status run_program(const sl_run_context *run, void *context, sl_error *err) {
    return sl_run_transform(run, context, err);
}

int main(int argc, char **argv) {
    sl_transform_request request = {};
    const sl_option options[] = {
        {.name = "rebuild",
         .help = "make every table again, though its inputs are unchanged",
         .value = &request.rebuild},
        {.name = "explain",
         .argument = "TABLE KEY...",
         .help = "show every version of that row, and what became of it",
         .value = &request.explain,
         .takes_operands = true,
         .uses_stdout = true},
    };
    const sl_program program = {
        .name = "transform",
        .description =
            "Makes the staged rows into clean tables in data/processed, and reports every row that did not get in.",
        .example = "transform -C ~/shop --explain orders 1042",
        .options = options,
        .option_count = SL_COUNT(options),
        .execute = run_program,
        .context = &request};
    return sl_program_main(&program, argc, argv);
}
