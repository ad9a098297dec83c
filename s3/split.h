/* Guesses where the keys after a page lie, so that they can be listed in parallel. A bad guess
 * costs a request and nothing else. */
#pragma once

#include "s3/page.h"

/* Up to `most` keys, in order, that sort after the page's last and before `end` (which may be
 * NULL), and that share its first `fixed` bytes. */
GPtrArray *split_after_page(const Page *page, size_t fixed, const char *end, unsigned most);
