#include "core/troubles.h"

#include "core/sync.h"

#define MOST_KEPT 20

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GQueue kept;
static TroubleCounts counts;

static int compare_message(const void *trouble, const void *message) {
    return strcmp(((const Trouble *)trouble)->message, message);
}

void troubles_add(bool is_error, const char *path, const char *message) {
    LOCKED(&lock);
    ++*(is_error ? &counts.errors : &counts.warnings);
    GList *same = g_queue_find_custom(&kept, message, compare_message);
    Trouble *trouble = same ? same->data : g_new(Trouble, 1);
    if (same)
        g_queue_delete_link(&kept, same);
    else
        *trouble = (Trouble){0, is_error, g_strdup(path), g_strdup(message)};
    trouble->time = time_now();
    trouble->repeats++;
    g_queue_push_tail(&kept, trouble);
    if (kept.length <= MOST_KEPT)
        return;
    g_autofree Trouble *oldest = g_queue_pop_head(&kept);
    g_free(oldest->path);
    g_free(oldest->message);
}

TroubleCounts troubles_visit(void (*visit)(void *data, const Trouble *trouble), void *data) {
    LOCKED(&lock);
    for (const GList *link = kept.head; link; link = link->next)
        visit(data, link->data);
    return counts;
}
