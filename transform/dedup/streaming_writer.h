/* streaming_writer.h: the sink for rows that need not be compared with each other: they have no key, or their keys are
 * distinct and ascending, as an export's ids often are. It writes them directly, which avoids the sort and its memory,
 * and cancels the scan at the first key that is out of order. */
#pragma once
#include "transform/scan/pass.h"

extern const sl_sink_ops sl_streaming_sink;
