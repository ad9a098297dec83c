#include "s3/list.h"

#include "s3/split.h"

#define PAGE_KEYS 1000
#define MOST_RANGES 24
/* Most listings end before splitting them could pay for its wrong guesses. */
#define PAGES_BEFORE_SPLITTING 3

/* The keys after `reached`, up to and with `end`. Both are the bucket's own keys, or NULL. */
typedef struct {
    char *reached, *end;
    Future *request;
    GHashTable *tokens; /* hashes of those seen, to notice a listing that goes in circles */
} Range;

typedef struct {
    const S3Store *store;
    Listing *listing;
    char *bucket, *prefix;
    char *outer;       /* what the store's keys have in front of the bucket's */
    size_t inner_root; /* what the bucket's keys have in front of the store's, in bytes */
    bool impatient;

    GQueue ranges; /* unfinished, in the order of their requests */
    size_t shown, pages;
    bool split;
    bool ordered; /* so far; splitting and stopping early rest on it */
} Lister;

static void range_free(void *data) {
    Range *range = data;
    if (range->request)
        future_cancel(range->request);
    g_clear_pointer(&range->request, future_unref);
    g_hash_table_unref(range->tokens);
    g_free(range->reached);
    g_free(range->end);
    g_free(range);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Range, range_free)

/* On the transport's thread, so that parsing overlaps with the caller's use of earlier pages. */
static void on_reply(S3Call *finished, GError *error) {
    g_autoptr(S3Call) call = finished;
    Page *page = error ? NULL : page_parse(call->job.exchange.reply, &error);
    future_finish(call->job.future, page, (GDestroyNotify)page_free, error);
}

static bool can_start_anywhere(const Lister *lister) {
    return !s3_client_traits(lister->store->client)->loses_keys;
}

static void request_page(Lister *lister, Range *range, const char *token) {
    S3Call *call = s3_call_new(lister->store->client, "GET", lister->bucket, "");
    bool buckets = !*lister->bucket;
    size_t limit = lister->listing->limit;
    g_autofree char *size = g_strdup_printf("%zu", limit ? MIN(limit, PAGE_KEYS) : PAGE_KEYS);
    call->reply_root = buckets ? "ListAllMyBucketsResult" : "ListBucketResult";
    call->done = on_reply;
    call->job.bulk = lister->split;
    call->impatient = lister->impatient;
    s3_call_query(call, buckets ? "max-buckets" : "max-keys", size);
    if (token)
        s3_call_query(call, "continuation-token", token);
    if (!buckets) {
        s3_call_query(call, "list-type", "2");
        s3_call_query(call, "encoding-type", "url");
        s3_call_query(call, "prefix", lister->prefix);
        if (!lister->listing->recursive)
            s3_call_query(call, "delimiter", "/");
        if (!token && range->reached && *range->reached && can_start_anywhere(lister))
            s3_call_query(call, "start-after", range->reached);
    }
    range->request = s3_call_start(call);
    g_queue_push_tail(&lister->ranges, range);
}

static void start_range(Lister *lister, const char *after, const char *end) {
    Range *range = g_new(Range, 1);
    *range = (Range){g_strdup(after), g_strdup(end), NULL, g_hash_table_new(NULL, NULL)};
    request_page(lister, range, NULL);
}

static char *store_key(const Lister *lister, const char *key) {
    return g_strconcat(lister->outer, key + MIN(lister->inner_root, strlen(key)), NULL);
}

/* Returns whether the page reached the end of the range. */
static bool show_page(Lister *lister, const Range *range, const Page *page) {
    Listing *listing = lister->listing;
    for (unsigned i = 0; i < page->items->len; i++) {
        Object item = g_array_index(page->items, Object, i);
        if (range->end && strcmp(item.key, range->end) > 0)
            return true;
        if (!g_str_has_prefix(item.key, lister->prefix))
            continue;
        g_autofree char *key = item.key = store_key(lister, item.key);
        if (g_strcmp0(key, listing->after) <= 0)
            continue;
        listing->visit(listing->data, &item);
        lister->shown++;
    }
    return !page->token;
}

static bool has_enough(const Lister *lister) {
    size_t limit = lister->listing->limit;
    return limit > 0 && lister->shown >= limit;
}

static void split_range(Lister *lister, Range *range, const Page *page) {
    unsigned most = MIN(MOST_RANGES, lister->store->concurrency), busy = lister->ranges.length + 1;
    size_t limit = lister->listing->limit;
    if (limit > 0)
        most = (unsigned)MIN(most, (limit - lister->shown) / PAGE_KEYS / 4);
    if (!lister->ordered || !*lister->bucket || lister->pages < PAGES_BEFORE_SPLITTING ||
        busy > most / 2 || !can_start_anywhere(lister))
        return;
    g_autoptr(GPtrArray) splits =
        split_after_page(page, strlen(lister->prefix), range->end, most - busy);
    if (splits->len == 0)
        return;
    for (unsigned i = 0; i < splits->len; i++)
        start_range(lister, splits->pdata[i],
                    i + 1 < splits->len ? splits->pdata[i + 1] : range->end);
    lister->split = true;
    g_free(range->end);
    range->end = g_strdup(splits->pdata[0]);
}

static bool take_next_page(Lister *lister, GError **error) {
    g_autoptr(Range) range = g_queue_pop_head(&lister->ranges);
    g_autoptr(Future) request = g_steal_pointer(&range->request);
    const Page *page = future_get(request, error);
    if (!future_is_done(request))
        future_cancel(request);
    if (!page)
        return false;
    lister->pages++;
    if (page->items->len > 0) {
        lister->ordered &= page->sorted && g_strcmp0(page_key(page, 0), range->reached) >= 0;
        g_free(range->reached);
        range->reached = g_strdup(page_key(page, page->items->len - 1));
    }
    if (show_page(lister, range, page))
        return true;
    if (!g_hash_table_add(range->tokens, GSIZE_TO_POINTER(key_hash(page->token))))
        return error_set(error, EIO, "the server's listing goes round in circles");
    if (has_enough(lister)) {
        g_queue_push_tail(&lister->ranges, g_steal_pointer(&range));
        return true;
    }
    split_range(lister, range, page);
    request_page(lister, g_steal_pointer(&range), page->token);
    return true;
}

static char *first_unlisted(const Lister *lister) {
    const char *least = NULL;
    for (const GList *link = lister->ranges.head; link; link = link->next) {
        const char *reached = ((Range *)link->data)->reached;
        if (link == lister->ranges.head || g_strcmp0(reached, least) < 0)
            least = reached;
    }
    return least && lister->ordered ? store_key(lister, least) : g_strdup("");
}

static bool list(const S3Store *store, Listing *listing, bool impatient, GError **error) {
    g_autofree char *prefix = NULL, *after = NULL;
    g_autofree char *bucket = s3_store_split(store, listing->prefix, &prefix);
    if (!*store->root && !strchr(listing->prefix, '/')) {
        g_free(prefix);
        prefix = g_steal_pointer(&bucket);
        bucket = g_strdup("");
    } else if (listing->after) {
        g_free(s3_store_split(store, listing->after, &after));
    }
    g_autofree char *outer =
        *store->root || !*bucket ? g_strdup("") : g_strconcat(bucket, "/", NULL);
    Lister lister = {.store = store,
                     .listing = listing,
                     .bucket = bucket,
                     .prefix = prefix,
                     .outer = outer,
                     .inner_root = *store->root ? strlen(store->root) - strlen(bucket) - 1 : 0,
                     .impatient = impatient,

                     .ordered = true};
    start_range(&lister, after, NULL);
    bool listed = true;
    while (listed && lister.ranges.length > 0 && !has_enough(&lister)) {
        listed = take_next_page(&lister, error);
        if (listed && lister.split && !lister.ordered) {
            /* Ranges mean nothing to this server, so it has to be taken page by page. */
            g_queue_clear_full(&lister.ranges, range_free);
            lister.split = false;
            start_range(&lister, after, NULL);
        }
    }
    if (listed && lister.ranges.length > 0)
        listing->stopped_at = first_unlisted(&lister);
    g_queue_clear_full(&lister.ranges, range_free);
    return listed;
}

static void keep_bucket(void *buckets, const Object *item) {
    g_ptr_array_add(buckets, g_strdup(item->key));
}

/* No request lists keys across buckets. */
static bool list_each_bucket(const S3Store *store, const Listing *listing, GError **error) {
    g_autoptr(GPtrArray) buckets = g_ptr_array_new_with_free_func(g_free);
    Listing names = {.prefix = listing->prefix, .visit = keep_bucket, .data = buckets};
    bool listed = list(store, &names, false, error);
    for (unsigned i = 0; listed && i < buckets->len; i++) {
        Listing keys = {.prefix = buckets->pdata[i],
                        .recursive = true,
                        .visit = listing->visit,
                        .data = listing->data};
        listed = list(store, &keys, false, error);
    }
    return listed;
}

bool s3_list(Store *base, Listing *listing, GError **error) {
    const S3Store *store = (S3Store *)base;
    /* No key is like that, and S3 would refuse the question. */
    if (!g_utf8_validate(listing->prefix, -1, NULL) ||
        strlen(listing->prefix) > LONGEST_KEY + NAME_MAX)
        return true;
    bool across_buckets = listing->recursive && !*store->root && !strchr(listing->prefix, '/');
    if (across_buckets ? list_each_bucket(store, listing, error)
                       : list(store, listing, false, error))
        return true;
    return error_prefix(error, "cannot list s3://%s%s: ", store->root, listing->prefix);
}

static void ignore_item(void *data, const Object *item) {}

bool s3_list_probe(const S3Store *store, GError **error) {
    Listing listing = {.prefix = "", .limit = 1, .visit = ignore_item};
    bool listed = list(store, &listing, true, error);
    g_free(listing.stopped_at);
    return listed;
}
