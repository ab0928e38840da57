/* scan.h: reads a pass's inputs on many threads, applies its rules, and holds back the files that fail. */
#pragma once
#include "transform/scan/pass.h"

/* Unless the sink cancels the scan, no input is pending afterwards. */
[[nodiscard]] bool sl_scan_inputs(sl_scanner *scanner, const sl_sink_ops *sink, void *sink_state, sl_error *err);
