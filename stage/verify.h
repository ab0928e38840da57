/* verify.h: stage --verify, which checks the digest of every staged file and changes nothing. */
#pragma once
#include "cli/program.h"

sl_status sl_verify_staging(const sl_run_context *run, sl_error *err);
