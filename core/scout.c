#include "core/scout.h"

#include "core/in_place.h"
#include "core/reader.h"
#include "core/route.h"
#include "core/sync.h"
#include "core/workers.h"

#define THREADS 192
#define FIRST_WINDOW 16
#define LARGEST_WINDOW 160
/* Opens or listings that are further apart are not one program's pass. */
#define PAUSE_SECONDS 2.0
#define FRESH_SECONDS 10.0
/* So many folders are listed ahead for each that a program reads. */
#define LISTINGS_PER_STEP 32
#define MOST_LISTINGS_AHEAD 512
#define MOST_WAITING_FOLDERS 100000

typedef struct {
    GList link; /* in `fetches` */
    Object *listed;
    Future *opened;
    uint64_t number, bytes;
    pid_t program;
    double expires;
} Fetch;

struct Scout {
    const Transfers *transfers;
    Catalog *catalog;
    Workers *workers;
    uint64_t room;
    double freshness;

    pthread_mutex_t lock;
    bool closing;
    GHashTable *by_key;
    GQueue fetches; /* oldest first */
    uint64_t bytes, last_number, number_reached;
    unsigned window;
    pid_t program; /* that opened last */
    char *last_opened;
    double last_open;
    unsigned misses_in_a_row;

    bool planning; /* a job has the route */
    Route *route;
    char *missed, *before_missed; /* the route is to start anew there, if this is a pass */
    bool by_hash;

    GQueue folders; /* to list, if the walk goes on */
    unsigned listings_allowed;
    double last_listing;
};

typedef struct {
    Scout *scout;
    Object *item;
    Future *result;
} Task;

Scout *scout_new(const Transfers *transfers, Catalog *catalog, Lifetime lifetime) {
    Scout *scout = g_new(Scout, 1);
    *scout = (Scout){transfers,
                     catalog,
                     workers_new("scout", THREADS),
                     budget_size(transfers->budget) / 4,
                     MIN(lifetime.longest, FRESH_SECONDS),
                     PTHREAD_MUTEX_INITIALIZER,
                     .by_key = g_hash_table_new(g_str_hash, g_str_equal),
                     .window = FIRST_WINDOW};
    return scout;
}

static void drop_locked(Scout *scout, Fetch *fetch) {
    g_hash_table_remove(scout->by_key, fetch->listed->key);
    g_queue_unlink(&scout->fetches, &fetch->link);
    scout->bytes -= fetch->bytes;
    object_unref(fetch->listed);
    future_unref(fetch->opened);
    g_free(fetch);
}

static void close_down(Scout *scout) {
    LOCKED(&scout->lock);
    scout->closing = true;
}

void scout_free(Scout *scout) {
    close_down(scout);
    workers_free(scout->workers);
    scout_forget(scout, "");
    g_hash_table_unref(scout->by_key);
    g_clear_pointer(&scout->route, route_free);
    g_queue_clear_full(&scout->folders, g_free);
    g_free(scout->last_opened);
    g_free(scout->missed);
    g_free(scout->before_missed);
    g_free(scout);
}

static bool is_closing(void *data) {
    Scout *scout = data;
    LOCKED(&scout->lock);
    return scout->closing;
}

static bool is_allowed(const Scout *scout) {
    Store *store = scout->transfers->store;
    return scout->freshness >= 1 && (!store->in_place || store->in_place->has_plain_files(store));
}

static void add_task(Scout *scout, void (*run)(void *), Object *item, Future *result) {
    workers_add(scout->workers, run, g_memdup2(&(Task){scout, item, result}, sizeof(Task)));
}

static void queue_subfolders_locked(Scout *scout, const char *folder, NameTable *table);

static NameTable *glance(Scout *scout, const Object *folder) {
    future_swap_give_up((GiveUp){is_closing, scout});
    return catalog_glance(scout->catalog, folder->key);
}

static void list_alone(void *data) {
    g_autofree Task *task = data;
    g_autoptr(Object) folder = task->item;
    NameTable *table = glance(task->scout, folder);
    g_clear_pointer(&table, name_table_unref);
}

static void list_folder(void *data) {
    g_autofree Task *task = data;
    g_autoptr(Object) folder = task->item;
    g_autoptr(NameTable) table = glance(task->scout, folder);
    LOCKED(&task->scout->lock);
    if (table)
        queue_subfolders_locked(task->scout, folder->key, table);
}

static void list_ahead(Scout *scout, char *folder) {
    add_task(scout, list_folder, object_new(folder, "", 0, 0), NULL);
}

static void queue_subfolders_locked(Scout *scout, const char *folder, NameTable *table) {
    bool is_new = !atomic_exchange(&name_table_notes(table)->scouted, true);
    g_autoptr(GPtrArray) rows = is_new ? name_table_range(table, "", SIZE_MAX, true) : NULL;
    for (unsigned i = rows ? rows->len : 0; i-- > 0;) {
        const char *name = ((Row *)rows->pdata[i])->name;
        if (key_is_folder(name) && scout->folders.length < MOST_WAITING_FOLDERS)
            g_queue_push_head(&scout->folders, g_strconcat(folder, name, NULL));
    }
    for (; scout->listings_allowed > 0 && scout->folders.length > 0 && !scout->closing;
         scout->listings_allowed--)
        list_ahead(scout, g_queue_pop_head(&scout->folders));
}

bool scout_list_soon(Scout *scout, const char *folder) {
    g_autoptr(NameTable) known = folder_cache_peek(catalog_cache(scout->catalog), folder);
    if (known || !is_allowed(scout))
        return false;
    add_task(scout, list_alone, object_new(g_strdup(folder), "", 0, 0), NULL);
    return true;
}

static void walk_server(Scout *scout, const char *folder) {
    g_autofree char *parent = key_parent(folder);
    FolderCache *cache = catalog_cache(scout->catalog);
    g_autoptr(NameTable) own = folder_cache_peek(cache, folder);
    g_autoptr(NameTable) above = *folder ? folder_cache_peek(cache, parent) : NULL;
    LOCKED(&scout->lock);
    bool goes_on = clock_now() < scout->last_listing + PAUSE_SECONDS;
    scout->last_listing = clock_now();
    if (!goes_on) {
        g_queue_clear_full(&scout->folders, g_free);
        scout->listings_allowed = 0;
    }
    if (!goes_on || !own || !above || !name_table_notes(above)->enumerated || !is_allowed(scout))
        return;
    scout->listings_allowed = MIN(scout->listings_allowed + LISTINGS_PER_STEP, MOST_LISTINGS_AHEAD);
    queue_subfolders_locked(scout, parent, above);
    queue_subfolders_locked(scout, folder, own);
}

void scout_note_listed(Scout *scout, const char *folder) {
    if (scout->transfers->store->in_place)
        walk_server(scout, folder);
    g_autofree char *next = catalog_next_to_list(scout->catalog, folder);
    if (next)
        scout_list_soon(scout, next);
}

static uint64_t whole_up_to(const Scout *scout) {
    return CLAMP(scout->room / 4, SMALL_FILE_BYTES, 16 * MIB);
}

static void open_file(void *data) {
    g_autofree Task *task = data;
    g_autoptr(Object) listed = task->item;
    g_autoptr(Future) result = task->result;
    const Transfers *transfers = task->scout->transfers;
    uint64_t most = whole_up_to(task->scout);
    GError *error = NULL;
    future_swap_give_up((GiveUp){is_closing, task->scout});
    Object *opened = transfers->store->in_place || listed->size == 0 || listed->size > most
                         ? store_open(transfers->store, listed, most, &error)
                         : fetch_whole(transfers, listed, &error);
    future_finish(result, opened, (GDestroyNotify)object_unref, error);
}

static void fetch_ahead(Scout *scout, Object *listed) {
    LOCKED(&scout->lock);
    scout->last_number++;
    if (key_is_folder(listed->key))
        return;
    Fetch *fetch = g_hash_table_lookup(scout->by_key, listed->key);
    if (fetch && fetch->program != scout->program)
        drop_locked(scout, g_steal_pointer(&fetch));
    if (fetch) {
        g_queue_unlink(&scout->fetches, &fetch->link);
    } else {
        fetch = g_new(Fetch, 1);
        *fetch = (Fetch){
            .link.data = fetch,
            .listed = object_ref(listed),
            .opened = future_new(),
            .bytes = (listed->size <= whole_up_to(scout) ? listed->size : SMALL_FILE_BYTES) +
                     BLOCK_BYTES,
            .program = scout->program,
            .expires = clock_now() + scout->freshness};
        g_hash_table_insert(scout->by_key, listed->key, fetch);
        scout->bytes += fetch->bytes;
        add_task(scout, open_file, object_ref(listed), future_ref(fetch->opened));
    }
    fetch->number = scout->last_number;
    g_queue_push_tail_link(&scout->fetches, &fetch->link);
}

/* Makes room by dropping what the program has passed over. */
static bool has_room_locked(Scout *scout) {
    for (Fetch *oldest;
         (oldest = g_queue_peek_head(&scout->fetches)) && oldest->number <= scout->number_reached &&
         (scout->bytes >= scout->room || scout->fetches.length > 2 * LARGEST_WINDOW);)
        drop_locked(scout, oldest);
    return scout->bytes < scout->room && scout->last_number < scout->number_reached + scout->window;
}

typedef enum { PLAN_DONE, PLAN_ON, PLAN_ANEW } PlanStep;

static PlanStep next_step(Scout *scout, char **missed, char **before, bool *by_hash) {
    LOCKED(&scout->lock);
    *missed = g_steal_pointer(&scout->missed);
    *before = g_steal_pointer(&scout->before_missed);
    *by_hash = scout->by_hash;
    scout->planning = !scout->closing && (*missed || (scout->route && has_room_locked(scout)));
    return !scout->planning ? PLAN_DONE : *missed ? PLAN_ANEW : PLAN_ON;
}

static void start_route(Scout *scout, const char *missed, const char *before, bool by_hash) {
    g_autofree char *folder = key_parent(missed), *folder_before = key_parent(before);
    g_autoptr(NameTable) table = folder_cache_peek(catalog_cache(scout->catalog), folder);
    /* A bucket bills each wrong guess, and who has not listed the folder is not going through it.
     */
    if (!scout->transfers->store->in_place && !(table && name_table_notes(table)->enumerated))
        return;
    if (g_str_equal(folder, folder_before) &&
        !route_is_short(scout->catalog, before, missed, by_hash)) {
        by_hash = !by_hash;
        if (!route_is_short(scout->catalog, before, missed, by_hash))
            return;
    }
    g_clear_pointer(&scout->route, route_free);
    scout->route = route_new(scout->catalog, missed, by_hash);
    LOCKED(&scout->lock);
    scout->number_reached = scout->last_number;
}

static void follow_route(Scout *scout) {
    g_autoptr(GPtrArray) folders = route_folders_ahead(scout->route);
    for (unsigned i = 0; i < folders->len; i++)
        list_ahead(scout, g_strdup(folders->pdata[i]));
    g_autoptr(Object) next = route_next(scout->route);
    if (next)
        fetch_ahead(scout, next);
    else
        g_clear_pointer(&scout->route, route_free);
}

static void plan(void *data) {
    Scout *scout = data;
    future_swap_give_up((GiveUp){is_closing, scout});
    for (PlanStep step = PLAN_ON; step != PLAN_DONE;) {
        g_autofree char *missed = NULL, *before = NULL;
        bool by_hash;
        step = next_step(scout, &missed, &before, &by_hash);
        if (step == PLAN_ANEW)
            start_route(scout, missed, before, by_hash);
        else if (step == PLAN_ON)
            follow_route(scout);
    }
}

/* Guessing is dear, so after a few vain tries it is done ever more seldom. */
static void note_miss_locked(Scout *scout, const char *key, Opener opener) {
    bool follows = opener.program == scout->program &&
                   clock_now() < scout->last_open + PAUSE_SECONDS &&
                   g_strcmp0(key, scout->last_opened) != 0;
    unsigned misses = scout->misses_in_a_row = follows ? scout->misses_in_a_row + 1 : 0;
    if (!follows)
        scout->window = FIRST_WINDOW;
    if (!follows || (misses > 4 && (misses & (misses - 1)) != 0 && misses % 64 != 0))
        return;
    g_free(scout->missed);
    g_free(scout->before_missed);
    scout->missed = g_strdup(key);
    scout->before_missed = g_strdup(scout->last_opened);
    scout->by_hash = opener.by_hash;
}

static Future *take(Scout *scout, const Object *listed, Opener opener) {
    LOCKED(&scout->lock);
    Fetch *fetch = g_hash_table_lookup(scout->by_key, listed->key);
    bool fresh = fetch && fetch->program == opener.program && clock_now() < fetch->expires &&
                 object_same(fetch->listed, listed);
    Future *opened = fresh ? future_ref(fetch->opened) : NULL;
    if (fresh) {
        /* The window grows only while the program has to wait. */
        scout->window = MIN(scout->window * (future_is_done(opened) ? 1 : 2), LARGEST_WINDOW);
        scout->number_reached = MAX(scout->number_reached, fetch->number);
        scout->misses_in_a_row = 0;
    } else {
        note_miss_locked(scout, listed->key, opener);
    }
    if (fetch && !fresh)
        scout->window = MAX(scout->window / 2, 2);
    if (fetch)
        drop_locked(scout, fetch);
    g_free(scout->last_opened);
    scout->last_opened = g_strdup(listed->key);
    scout->last_open = clock_now();
    scout->program = opener.program;
    if (!scout->planning && (fresh || scout->missed)) {
        scout->planning = true;
        workers_add(scout->workers, plan, scout);
    }
    return opened;
}

Object *scout_open(Scout *scout, Object *listed, Opener opener, GError **error) {
    g_autoptr(Future) fetched = is_allowed(scout) ? take(scout, listed, opener) : NULL;
    g_autoptr(GError) failure = NULL;
    Object *opened = fetched ? future_get(fetched, &failure) : NULL;
    if (opened)
        return object_ref(opened);
    /* These have taken their time already. */
    if (error_code(failure) == EINTR || error_code(failure) == EIO) {
        error_copy(error, failure);
        return NULL;
    }
    return store_open(scout->transfers->store, listed, SMALL_FILE_BYTES, error);
}

void scout_forget(Scout *scout, const char *key) {
    LOCKED(&scout->lock);
    Fetch *fetch = g_hash_table_lookup(scout->by_key, key);
    if (fetch)
        drop_locked(scout, fetch);
    for (GList *link = key_is_folder(key) ? scout->fetches.head : NULL, *next; link; link = next) {
        next = link->next;
        if (g_str_has_prefix(((Fetch *)link->data)->listed->key, key))
            drop_locked(scout, link->data);
    }
}

void scout_drop_expired(Scout *scout) {
    LOCKED(&scout->lock);
    for (Fetch *oldest;
         (oldest = g_queue_peek_head(&scout->fetches)) && oldest->expires < clock_now();)
        drop_locked(scout, oldest);
}
