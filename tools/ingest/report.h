/* Tells what became of each file, and sums it up. Safe from any thread. */
#pragma once

#include "tools/ingest/ingest.h"

/* With `only_news` it keeps quiet about files to which nothing was done. */
Report *report_new(const Job *job, bool only_news);
void report_free(Report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_free)

void report_arrival(Report *report, const Arrival *arrival);
/* Logs the summary. Fails if any file has. */
bool report_close(Report *report, GError **error);
