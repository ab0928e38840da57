/* column_loss.h: holds back a file that lacks a column, if its rows would replace rows that have that column. */
#pragma once
#include "transform/dedup/deduplicator.h"

[[nodiscard]] bool sl_hold_files_that_lose_columns(sl_deduplicator *dedup, sl_error *err);
