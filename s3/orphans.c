#include "s3/orphans.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/file.h>

#include "core/io.h"
#include "core/log.h"

#define FORMAT_LINE "hourfs upload 1"
#define LARGEST_NOTE 16384
enum { LINE_FORMAT, LINE_SERVER, LINE_BUCKET, LINE_KEY, LINE_ID, LINE_END, LINES };

struct UploadNote {
    const S3Store *store;
    char *file;
    int fd;
    char *bucket, *key, *id;
};

static void note_free(UploadNote *note) {
    fd_close(&note->fd);
    g_free(note->file);
    g_free(note->bucket);
    g_free(note->key);
    g_free(note->id);
    g_free(note);
}

static char *server_of(const S3Store *store) {
    const Endpoint *endpoint = s3_client_endpoint(store->client);
    return g_strconcat(endpoint->host ? endpoint->host : "aws", endpoint->base_path, NULL);
}

static bool write_note(UploadNote *note) {
    g_autofree char *server = server_of(note->store);
    g_autofree char *key = g_uri_escape_string(note->key, "/", false);
    g_autofree char *id = g_uri_escape_string(note->id, NULL, false);
    g_autofree char *text = g_strjoin("\n", FORMAT_LINE, server, note->bucket, key, id, "", NULL);
    return g_mkdir_with_parents(note->store->state_dir, 0700) == 0 &&
           (note->fd = g_mkstemp_full(note->file, O_RDWR | O_CLOEXEC, 0600)) >= 0 &&
           flock(note->fd, LOCK_EX) == 0 && io_write_at(note->fd, text, strlen(text), 0);
}

UploadNote *upload_note_new(const S3Store *store, const char *key, const char *upload_id) {
    static atomic_bool warned;
    UploadNote *note = g_new(UploadNote, 1);
    *note = (UploadNote){.store = store,
                         .file = g_build_filename(store->state_dir, "upload-XXXXXX", NULL),
                         .fd = -1,
                         .id = g_strdup(upload_id)};
    note->bucket = s3_store_split(store, key, &note->key);
    if (!write_note(note) && !atomic_exchange(&warned, true))
        log_warning("cannot note uploads in '%s' (%s), so a crash would leave them unaborted; "
                    "XDG_STATE_HOME moves that folder",
                    store->state_dir, g_strerror(errno));
    return note;
}

static bool abort_upload(const UploadNote *note) {
    S3Call *call = s3_call_new(note->store->client, "DELETE", note->bucket, note->key);
    call->impatient = true;
    s3_call_query(call, "uploadId", note->id);
    g_autoptr(Future) aborted = s3_call_start(call);
    g_autoptr(GError) error = NULL;
    if (future_wait(aborted, &error) ||
        (future_is_done(aborted) && call->job.exchange.status == 404))
        return true;
    log_warning("cannot abort the upload to s3://%s/%s yet: %s", note->bucket, note->key,
                error->message);
    return false;
}

void upload_note_close(UploadNote *note, bool complete) {
    if ((complete || abort_upload(note)) && note->fd >= 0)
        unlink(note->file);
    note_free(note);
}

/* True if nobody holds the note, and it is about this store's bucket. */
static bool adopt(UploadNote *note) {
    g_autofree char *text = g_malloc0(LARGEST_NOTE + 1);
    note->fd = open(note->file, O_RDONLY | O_CLOEXEC);
    if (note->fd < 0 || flock(note->fd, LOCK_EX | LOCK_NB) != 0 ||
        !io_read_at(note->fd, text, LARGEST_NOTE, 0))
        return false;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autofree char *server = server_of(note->store), *inner = NULL;
    g_autofree char *bucket = s3_store_split(note->store, "", &inner);
    if (g_strv_length(lines) != LINES || !g_str_equal(lines[LINE_FORMAT], FORMAT_LINE) ||
        !g_str_equal(lines[LINE_SERVER], server) ||
        (*bucket && !g_str_equal(lines[LINE_BUCKET], bucket)))
        return false;
    note->bucket = g_strdup(lines[LINE_BUCKET]);
    note->key = g_uri_unescape_string(lines[LINE_KEY], NULL);
    note->id = g_uri_unescape_string(lines[LINE_ID], NULL);
    /* Without its id, the request to abort would delete the object. */
    return note->key && *note->key && note->id && *note->id;
}

void s3_abort_orphans(Store *base) {
    const S3Store *store = (S3Store *)base;
    g_autoptr(GDir) dir = g_dir_open(store->state_dir, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        UploadNote *note = g_new(UploadNote, 1);
        *note =
            (UploadNote){.store = store, .file = g_build_filename(store->state_dir, name, NULL)};
        if (adopt(note))
            upload_note_close(note, false);
        else
            note_free(note);
    }
}
