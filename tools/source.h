/* Opens what a URL names, as the options say. The one place that knows the kinds of store. */
#pragma once

#include "core/lake.h"
#include "tools/options.h"

typedef struct {
    Partitioning *partitioning;
    Budget *budget;
    Store *store;
    Lake *lake;
} Source;

/* Finds what is wrong with the URL or the options without any I/O: a usage error. */
bool source_prepare(Source *source, const char *url, const Options *options, GError **error);
/* Starts threads, and checks that the store answers. */
bool source_connect(Source *source, const char *url, const Options *options, GError **error);
void source_clear(Source *source);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Source, source_clear)

/* The folder that a file:// URL names, or NULL. */
const char *source_local_folder(const char *url);
/* Where bytes go that do not fit in memory. */
char *source_temp_folder(void);
