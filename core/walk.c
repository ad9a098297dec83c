#include "core/walk.h"

#include "core/sync.h"
#include "core/workers.h"

#define FOLDERS_AT_ONCE 32

typedef struct {
    Store *store;
    const Walker *walker;
    Workers *workers;
    pthread_mutex_t lock;
    GiveUp give_up;
} Walk;

typedef struct {
    Walk *walk;
    char *folder;
} Step;

static void list_step(void *data);

static void add_step(Walk *walk, const char *folder) {
    workers_add(walk->workers, list_step, g_memdup2(&(Step){walk, g_strdup(folder)}, sizeof(Step)));
}

static void visit_item(void *data, const Object *item) {
    const Step *step = data;
    const Walker *walker = step->walk->walker;
    bool is_itself = g_str_equal(item->key, step->folder);
    LOCKED(&step->walk->lock);
    if (walker->visit(walker->data, item, is_itself) && !is_itself && key_is_folder(item->key) &&
        !item->is_linked)
        add_step(step->walk, item->key);
}

static void list_step(void *data) {
    g_autofree Step *step = data;
    g_autofree char *folder = step->folder;
    Walk *walk = step->walk;
    g_autoptr(GError) failure = NULL;
    Listing listing = {.prefix = folder, .visit = visit_item, .data = step};
    future_swap_give_up(walk->give_up);
    /* A server could make up folders without end. */
    if (strlen(folder) < PATH_MAX ? walk->store->ops->list(walk->store, &listing, &failure)
                                  : error_set(&failure, ENAMETOOLONG, "its path is too long"))
        return;
    LOCKED(&walk->lock);
    walk->walker->failed(walk->walker->data, folder, failure);
}

void walk_tree(Store *store, const char *top, const Walker *walker) {
    Walk walk = {store, walker, workers_new("walk", FOLDERS_AT_ONCE), PTHREAD_MUTEX_INITIALIZER,
                 future_give_up()};
    add_step(&walk, top);
    workers_free(walk.workers);
}
