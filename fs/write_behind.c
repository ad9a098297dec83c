#include "fs/write_behind.h"

#include "core/log.h"
#include "core/sync.h"
#include "fs/file.h"
#include "fs/sources.h"
#include "fs/unstored.h"

#define MOST_WORKERS 128
/* Writers often set a time or rename just after closing, which is free before the upload. */
#define LINGER_SECONDS 0.02
#define RETRY_SECONDS 15

typedef struct {
    GList link; /* in one of the queues */
    File *file;
    char *path;
    bool lands;
    uint64_t number;
    double due;
    GError *failure;
} Job;

struct WriteBehind {
    Fs *fs;
    Journal *journal;
    unsigned most_workers;

    pthread_mutex_t lock;
    pthread_cond_t work, progress;
    GQueue waiting, running, failed;
    unsigned landings; /* among the first two */
    uint64_t last_number;
    GArray *workers;
    unsigned idle_workers;
    bool stopping;
};

static void job_free(Job *job) {
    file_unref(job->file);
    g_clear_error(&job->failure);
    g_free(job->path);
    g_free(job);
}

static void *work(void *data);

static void enqueue_locked(WriteBehind *self, Job *job, double delay) {
    job->number = ++self->last_number;
    job->due = clock_now() + delay;
    self->landings += job->lands;
    g_queue_push_tail_link(&self->waiting, &job->link);
    if (self->waiting.length > self->idle_workers && self->workers->len < self->most_workers &&
        !self->stopping) {
        pthread_t worker = thread_start("write-behind", work, self);
        g_array_append_val(self->workers, worker);
    }
    pthread_cond_signal(&self->work);
}

/* Trying again is no use until the user moves or removes the file. */
static bool is_hopeless(const GError *failure) {
    int code = error_code(failure);
    return code == EEXIST || code == ESTALE || code == EBADMSG || code == ENAMETOOLONG;
}

static void retry_locked(WriteBehind *self, const char *folder, bool only_due) {
    for (GList *link = self->failed.head, *next; link; link = next) {
        next = link->next;
        Job *job = link->data;
        if (!g_str_has_prefix(job->path, folder) ||
            (only_due && (job->due > clock_now() || is_hopeless(job->failure))))
            continue;
        g_queue_unlink(&self->failed, link);
        enqueue_locked(self, job, 0);
    }
}

static Job *next_job(WriteBehind *self) {
    LOCKED(&self->lock);
    while (!self->stopping) {
        GList *link = g_queue_pop_head_link(&self->waiting);
        if (link) {
            g_queue_push_tail_link(&self->running, link);
            return link->data;
        }
        self->idle_workers++;
        cond_wait_for(&self->work, &self->lock, RETRY_SECONDS / 3.0);
        self->idle_workers--;
        retry_locked(self, "", true);
    }
    return NULL;
}

static void set_aside_locked(WriteBehind *self, Job *job, GError *failure) {
    g_clear_error(&job->failure);
    job->failure = failure;
    job->due = clock_now() + RETRY_SECONDS;
    g_queue_push_tail_link(&self->failed, &job->link);
    unstored_add(self->fs->unstored, job->path, failure);
}

static void finish_job(WriteBehind *self, Job *job, GError *failure) {
    LOCKED(&self->lock);
    g_queue_unlink(&self->running, &job->link);
    self->landings -= job->lands;
    if (failure)
        set_aside_locked(self, job, failure);
    /* In an outage, whoever waits should not have to sit through each file's retries in turn. */
    bool outage = error_code(failure) == EIO || error_code(failure) == ETIMEDOUT;
    for (GList *link; outage && (link = g_queue_pop_head_link(&self->waiting));) {
        Job *other = link->data;
        GError *delayed = NULL;
        error_set(&delayed, EIO, "'%s' is not stored yet, and waits in the journal", other->path);
        self->landings -= other->lands;
        set_aside_locked(self, other, delayed);
    }
    pthread_cond_broadcast(&self->progress);
}

static void *work(void *data) {
    WriteBehind *self = data;
    for (Job *job; (job = next_job(self));) {
        double early = job->due - clock_now();
        if (early > 0)
            g_usleep((gulong)(early * G_USEC_PER_SEC));
        GError *failure = NULL;
        bool stored = file_settle(job->file, &failure);
        if (!stored)
            fs_log(self->fs, LOG_ERR, job->path, failure->message);
        else if (job->failure)
            unstored_remove(self->fs->unstored, job->path);
        finish_job(self, job, failure);
        if (stored)
            job_free(job);
    }
    return NULL;
}

void write_behind_add(WriteBehind *self, File *file, const Place *place) {
    Job *job = g_new(Job, 1);
    *job = (Job){.link.data = job,
                 .file = file_ref(file),
                 .path = g_strdup(place->path),
                 .lands = place->partition != NULL};
    LOCKED(&self->lock);
    enqueue_locked(self, job, LINGER_SECONDS);
}

static const Job *find_job(const GQueue *queue, const char *folder, bool landings, uint64_t last) {
    for (const GList *link = queue->head; link; link = link->next) {
        const Job *job = link->data;
        if (job->number <= last && g_str_has_prefix(job->path, folder) &&
            (!landings || (job->lands && !strchr(job->path + strlen(folder), '/'))))
            return job;
    }
    return NULL;
}

static bool wait_locked(WriteBehind *self, const char *folder, bool landings, GError **error) {
    uint64_t last = self->last_number;
    while (find_job(&self->running, folder, landings, last) ||
           find_job(&self->waiting, folder, landings, last)) {
        if (!future_may_keep_waiting(error))
            return false;
        cond_wait_for(&self->progress, &self->lock, GIVE_UP_POLL_SECONDS);
    }
    return true;
}

bool write_behind_sync(WriteBehind *self, const char *folder, GError **error) {
    LOCKED(&self->lock);
    retry_locked(self, folder, false);
    if (!wait_locked(self, folder, false, error))
        return false;
    const Job *failed = find_job(&self->failed, folder, false, UINT64_MAX);
    return !failed || error_set(error, EIO, "%s", failed->failure->message);
}

bool write_behind_await_landings(WriteBehind *self, const char *dataset, GError **error) {
    LOCKED(&self->lock);
    return self->landings == 0 || wait_locked(self, dataset, true, error);
}

void write_behind_measure(WriteBehind *self, Backlog *backlog) {
    LOCKED(&self->lock);
    const GQueue *queues[] = {&self->waiting, &self->running, &self->failed};
    for (size_t i = 0; i < G_N_ELEMENTS(queues); i++) {
        backlog->queued_files += queues[i]->length;
        for (const GList *link = queues[i]->head; link; link = link->next)
            backlog->queued_bytes += ((Job *)link->data)->file->size;
    }
}

Journal *write_behind_journal(WriteBehind *self) {
    return self->journal;
}

WriteBehind *write_behind_new(Fs *fs, const char *directory, GError **error) {
    g_autoptr(GPtrArray) unfinished = g_ptr_array_new();
    Journal *journal = journal_open(directory, fs->lake->store, unfinished, error);
    if (!journal)
        return NULL;
    WriteBehind *self = g_new(WriteBehind, 1);
    *self = (WriteBehind){
        .fs = fs,
        .journal = journal,
        .most_workers = MIN(fs->lake->config.transfers.concurrency * 2, MOST_WORKERS),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .work = PTHREAD_COND_INITIALIZER,
        .progress = PTHREAD_COND_INITIALIZER,
        .workers = g_array_new(false, false, sizeof(pthread_t)),
    };
    if (unfinished->len > 0)
        log_info("storing %u files that were left in the journal", unfinished->len);
    for (unsigned i = 0; i < unfinished->len; i++) {
        g_autoptr(File) file = file_new_journalled(fs, unfinished->pdata[i]);
        LOCKED(&file->lock);
        write_behind_add(self, file, &file->place);
        pending_put(fs->pending, file, file->place.path);
    }
    return self;
}

static void stop(WriteBehind *self) {
    LOCKED(&self->lock);
    self->stopping = true;
    pthread_cond_broadcast(&self->work);
}

void write_behind_free(WriteBehind *self) {
    stop(self);
    for (unsigned i = 0; i < self->workers->len; i++)
        pthread_join(g_array_index(self->workers, pthread_t, i), NULL);
    for (GList *link; (link = g_queue_pop_head_link(&self->waiting)) ||
                      (link = g_queue_pop_head_link(&self->failed));)
        job_free(link->data);
    g_array_unref(self->workers);
    journal_close(self->journal);
    g_free(self);
}
