/* Opens what URLs name, as the options say. The one place that knows the kinds of store. */
#pragma once

#include "core/lake.h"
#include "tools/options.h"

typedef enum { SOURCE_S3, SOURCE_SFTP, SOURCE_LOCAL } SourceKind;

typedef struct {
    char *name; /* in a bridge, else NULL */
    char *url;
    SourceKind kind;
    Store *store;
    Lake *lake;
} Source;

/* What one command works on. Its stores share one budget. */
typedef struct {
    const Options *options;
    GPtrArray *list; /* of Source */
    Partitioning *partitioning;
    Budget *budget;
} Sources;

/* These find what is wrong with a URL or the options without any I/O: a usage error. */
Source *sources_add(Sources *sources, const char *name, const char *url, GError **error);
/* The same, but it also takes a plain path. */
Source *sources_add_place(Sources *sources, const char *word, GError **error);
bool sources_prepare(Sources *sources, const Options *options, GError **error);
/* Starts threads, logs in, and checks that each store answers. */
bool sources_connect(Sources *sources, GError **error);
void sources_clear(Sources *sources);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sources, sources_clear)

/* The folder that a local source names, or NULL. */
const char *source_local_folder(const Source *source);
/* The key in a bucket, or the path, that an object's URL has. */
const char *source_key_in_url(const char *url);
/* Where bytes go that do not fit in memory. */
char *source_temp_folder(void);
