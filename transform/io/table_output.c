#include "transform/io/table_output.h"

bool sl_table_output_open(sl_table_output *table, const char *path, sl_error *err) {
    table->output = sl_output_open(path, err);
    return table->output && sl_write_processed_header(&table->file, table->output, err);
}

bool sl_table_output_close(sl_table_output *table, uint64_t row_count, sl_error *err) {
    if (!sl_output_close(table->output, err)) return false;
    table->file.path = sl_output_get_temp_path(table->output);
    table->file.row_count = row_count;
    table->file.size = sl_output_get_size(table->output);
    table->file.digest = sl_output_get_digest(table->output);
    return true;
}
