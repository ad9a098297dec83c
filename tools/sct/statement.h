/* Redshift's COPY statements. */
#pragma once

#include "core/error.h"

typedef struct {
    const char *keyword; /* empty for none */
    const char *label;   /* in file names */
    const char *endings;
} Compression;

#define COMPRESSIONS 5
/* The first is none. */
extern const Compression compressions[COMPRESSIONS];

typedef struct {
    char *role;                /* as SQL */
    char *options;             /* the user's, or NULL for the default */
    const Compression *stated; /* among those options, or NULL */
    bool is_columnar;
} CopyStyle;

/* Refuses what Redshift would, and anything that could be more than options. */
bool copy_style_init(CopyStyle *style, const char *role, const char *options, GError **error);
void copy_style_clear(CopyStyle *style);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CopyStyle, copy_style_clear)

/* How a chunk is compressed, by its name. Fails if the style cannot load it. */
const Compression *copy_style_for_chunk(const CopyStyle *style, const char *key, GError **error);

typedef struct {
    const char *schema, *table, *manifest_url, *region; /* the first and last may be NULL */
    const Compression *compression;
} Copy;

void statement_append(GString *sql, const CopyStyle *style, const Copy *copy);
/* The text that a statement has if its manifest's URL starts so. */
char *statement_mention(const char *url_start);
