#include "tools/watch/news.h"

#include <sys/stat.h>

#include "core/log.h"
#include "core/walk.h"

typedef struct {
    const GRegex *match;
    State *state;
    GPtrArray *files;
    unsigned unlisted;
    GError *failure;
} Search;

/* The key without what makes any of its names hidden or temporary. */
static char *unveil(const char *key) {
    g_auto(GStrv) names = g_strsplit(key, "/", -1);
    for (char **name = names; *name; name++) {
        size_t lead = strspn(*name, "._~$");
        lead = **name == '.' || **name == '_' || g_str_has_prefix(*name, "~$") ? lead : 0;
        memmove(*name, *name + lead, strlen(*name + lead) + 1);
        while (key_is_temporary(*name))
            *strrchr(*name, '.') = '\0';
    }
    return g_strjoinv("/", names);
}

/* A pattern means such a file if it matches only because of what marks it. */
static bool is_wanted(const Search *search, const char *key) {
    if (search->match && !g_regex_match(search->match, key, 0, NULL))
        return false;
    g_autofree char *plain = unveil(key);
    return g_str_equal(plain, key) ||
           (search->match && !g_regex_match(search->match, plain, 0, NULL));
}

static void take_object(void *data, const Object *item) {
    Search *search = data;
    bool has;
    if (!search->failure && !key_is_folder(item->key) && (!item->mode || S_ISREG(item->mode)) &&
        !g_str_has_suffix(item->key, "_$folder$") &&
        state_has(search->state, item, &has, &search->failure) && !has &&
        is_wanted(search, item->key))
        g_ptr_array_add(search->files, object_copy(item));
}

static bool take_entry(void *data, const Object *item, bool is_empty_folder) {
    const Search *search = data;
    take_object(data, item);
    return search->match || is_wanted(search, item->key);
}

static void take_failure(void *data, const char *folder, const GError *cause) {
    Search *search = data;
    if (!*folder && !search->failure)
        search->failure = g_error_copy(cause);
    else
        log_error("cannot list '%s': %s", folder, cause->message);
    search->unlisted++;
}

static int count_digits(const char *text) {
    return (int)strspn(text, "0123456789");
}

/* By bytes, except that a name's tenth landing in an hour, NAME~10, follows its ninth. */
static int compare_keys(const void *a, const void *b) {
    const char *first = (*(Object *const *)a)->key, *second = (*(Object *const *)b)->key;
    for (; *first && *first == *second; first++, second++)
        if (*first == '~' && count_digits(first + 1) != count_digits(second + 1))
            return count_digits(first + 1) - count_digits(second + 1);
    return (unsigned char)*first - (unsigned char)*second;
}

GPtrArray *news_find(Store *store, const GRegex *match, State *state, unsigned *unlisted,
                     GError **error) {
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func((GDestroyNotify)object_unref);
    Search search = {match, state, files};
    g_autoptr(GError) unlistable = NULL;
    if (store->real_folders)
        walk_tree(store, "", &(Walker){take_entry, take_failure, &search});
    else
        store->ops->list(store, &(Listing){"", true, .visit = take_object, .data = &search},
                         &unlistable);
    g_autoptr(GError) failure = search.failure;
    if (failure || unlistable) {
        error_copy(error, failure ? failure : unlistable);
        return NULL;
    }
    *unlisted = search.unlisted;
    g_ptr_array_sort(files, compare_keys);
    /* A listing may repeat a key. */
    GPtrArray *each_once = g_ptr_array_new_with_free_func((GDestroyNotify)object_unref);
    for (unsigned i = 0; i < files->len; i++)
        if (i + 1 == files->len || compare_keys(&files->pdata[i], &files->pdata[i + 1]) != 0)
            g_ptr_array_add(each_once, object_ref(files->pdata[i]));
    return each_once;
}
