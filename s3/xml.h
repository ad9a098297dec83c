/* Reads S3's XML replies as a series of elements. */
#pragma once

#include <stdint.h>

#include "core/error.h"

/* Called as each element ends. `parent` is "" for the root; `text` may be changed. */
typedef void (*ElementVisitor)(void *data, const char *parent, const char *name, char *text);

bool xml_read(const GString *document, ElementVisitor visit, void *data, GError **error);
/* The text of the first element of that name, or NULL if there is none or it is empty. */
char *xml_find(const GString *document, const char *name);
/* Whether the document's last tag closes `root`: a quick test that it is whole and no error. */
bool xml_ends_with(const GString *document, const char *root);

/* An ETag without its quotes, in place. NULL for none, or one that cannot go into a header. */
char *s3_bare_etag(char *etag);
/* Within what a file can have. */
uint64_t s3_size_in(const char *text);
