/* Tells what became of each table. */
#pragma once

#include "tools/sct/table.h"

/* Fails if any table has a problem, or any task is a stray. */
bool summary_print(const GPtrArray *tables, const GPtrArray *strays, bool as_json, GError **error);
