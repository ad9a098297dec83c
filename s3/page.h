/* One page of a listing of objects or of buckets. */
#pragma once

#include "core/object.h"

typedef struct {
    GArray *items; /* of Object, by value; folders have no version. Keys are the bucket's own. */
    char *token;   /* for the next page; NULL on the last */
    bool sorted;   /* it came in byte order, as S3's do and some other stores' do not */
    GStringChunk *strings;
} Page;

/* Leaves the items in byte order. */
Page *page_parse(const GString *reply, GError **error);
void page_free(Page *page);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Page, page_free)

static inline const char *page_key(const Page *page, unsigned index) {
    return g_array_index(page->items, Object, index).key;
}
