/* A note is adopted only with a key and an id, and one that we write reads back the same. */
#include "s3/client.h"

/* A client would bring its threads. */
static const Endpoint server_endpoint = {"http", "server", ""};
#define s3_client_endpoint(client) (&server_endpoint)
#include "s3/orphans.c" // NOLINT(bugprone-suspicious-include)

#include "tests/fuzz/target.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(UploadNote, note_free)

static UploadNote *adopted(const S3Store *store, const char *file) {
    g_autoptr(UploadNote) note =
        g_memdup2(&(UploadNote){store, g_strdup(file), -1}, sizeof(UploadNote));
    return adopt(note) ? g_steal_pointer(&note) : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    const S3Store store = {.root = "lake/", .state_dir = "."};
    g_autofree char *file = file_with(bytes, length);
    g_autoptr(UploadNote) any = adopted(&store, file);
    g_assert(!any || (g_str_equal(any->bucket, "lake") && *any->key && *any->id));

    g_auto(GStrv) texts = texts_of(bytes, MIN(length, LONGEST_KEY), 2);
    if (!*texts[0] || !*texts[1])
        return 0;
    g_autoptr(UploadNote) written = upload_note_new(&store, texts[0], texts[1]);
    g_assert(!adopted(&store, written->file) && flock(written->fd, LOCK_UN) == 0);
    g_autoptr(UploadNote) again = adopted(&store, written->file);
    g_assert(again && g_str_equal(again->key, texts[0]) && g_str_equal(again->id, texts[1]));
    unlink(written->file);
    return 0;
}
