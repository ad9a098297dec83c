/* The contract that every store keeps. tests/unit/store_contract.c runs it over each of them.
 *
 * All calls are safe from any thread. Those that return a Future only start the work; the others
 * block. A store retries transient faults itself, so an error is final. */
#pragma once

#include "core/buffer.h"
#include "core/future.h"
#include "core/object.h"
#include "core/traffic.h"

/* What a program that opens a file may be made to wait for. */
#define SMALL_FILE_BYTES MIB

typedef struct Store Store;
typedef struct InPlaceOps InPlaceOps;

typedef struct {
    const char *prefix; /* need not end at a slash */
    bool recursive;     /* if not, what lies below the next slash shows as one folder */
    const char *after;  /* only keys that sort after it; may be NULL */
    size_t limit;       /* the store may stop once it has shown this many; 0 for no limit */

    /* Gets keys in no particular order, perhaps more than once. `item` is only lent. */
    void (*visit)(void *data, const Object *item);
    void *data;

    /* Set if the store stopped early: every key up to this one was shown. The caller frees it. */
    char *stopped_at;
} Listing;

/* Where and how a new version is written. */
typedef struct {
    const char *key;
    /* The version that must still be there (else ESTALE), or NULL if none may be (else EEXIST). */
    const char *replaces;
    /* Unique to this write, so that repeating one that succeeded is a success. */
    const char *token;
    int64_t given_mtime;
    const char *given_name;
    char **properties;
    /* The writer has other keys to choose from, and an upload cannot change its key later. So
     * upload_new fails as the commit would if the condition does not hold, or if somebody else is
     * uploading to a key that should be free. */
    bool yields;
} Target;

/* A write in parts, which shows nothing until it is committed. Used by one thread at a time. */
typedef struct {
    Store *store;
} Upload;

typedef struct {
    unsigned index; /* from 0; sending an index again replaces that part */
    uint64_t offset, length;
} Part;

typedef struct {
    /* Whether the store can be reached and listed. Fails fast and says what to do. */
    bool (*check)(Store *store, GError **error);
    /* Whether a file or folder may be made at this key. Makes no request. */
    bool (*check_key)(Store *store, const char *key, GError **error);
    char *(*url)(Store *store, const char *key);
    /* Where the key's bucket is. May be NULL, and may give NULL. */
    char *(*region)(Store *store, const char *key);
    /* Whether one recursive listing below `folder` is cheaper than one for each subfolder. */
    bool (*lists_flat)(Store *store, const char *folder);

    /* Gives a described Object, or ENOENT. */
    Future *(*stat)(Store *store, const char *key);
    bool (*list)(Store *store, Listing *listing, GError **error);
    /* Fills `into` from `offset` of exactly this version, or fails with ESTALE. */
    Future *(*read)(Store *store, const Object *object, uint64_t offset, Buffer *into);
    /* Gives the CRC32C of this version as a uint32_t, or nothing if none is to be had. A `read` of
     * the whole object has been checked against it already. May be NULL. */
    Future *(*checksum)(Store *store, const Object *object);

    /* From here to set_mtime, for the stores that have no InPlaceOps. */

    /* Stores a whole file, or an empty folder at a folder's key. Returns it described. */
    Object *(*put)(Store *store, const Target *target, Buffer *content, GError **error);
    /* `copies` announces that upload_copy will be used. */
    Upload *(*upload_new)(Store *store, const Target *target, bool copies, GError **error);
    Future *(*upload_send)(Upload *upload, Part part, Buffer *content);
    /* Takes the part from the same offset of `source`. NULL where the store cannot. */
    Future *(*upload_copy)(Upload *upload, Part part, const Object *source);
    /* Publishes the first `parts` parts, whose futures must all have succeeded. */
    Object *(*upload_commit)(Upload *upload, unsigned parts, uint64_t size, GError **error);
    /* Aborts the upload unless it was committed. Its futures must be done. */
    void (*upload_free)(Upload *upload);

    /* Records a given_mtime for a described object, and returns it as it now is. */
    Object *(*set_mtime)(Store *store, const Object *object, int64_t mtime, GError **error);

    /* These four are for stores with real folders. They, and stat, also take an absolute path. */

    /* Whatever has this name, be it a folder or a link, described; or ENOENT. */
    Object *(*look)(Store *store, const char *path, GError **error);
    /* EEXIST if the name is taken. */
    Object *(*make_folder)(Store *store, const char *folder, uint32_t mode, GError **error);
    /* Unless it `replaces`, a name that is taken is EEXIST. */
    bool (*rename)(Store *store, const char *from, const char *to, bool replaces, GError **error);

    /* A folder's absolute path with no links in it, and a closing slash. */
    char *(*real_path)(Store *store, const char *folder, GError **error);

    /* Removes a file or an empty folder. With a `version`, another one there is ESTALE. */
    bool (*remove)(Store *store, const char *key, const char *version, GError **error);
    /* Aborts the uploads that this host started and nobody will finish. May be NULL. */
    void (*tidy)(Store *store);
    void (*free)(Store *store);
} StoreOps;

struct Store {
    const StoreOps *ops;
    const InPlaceOps *in_place; /* NULL where files are put whole */
    char *identity;             /* differs between any two stores that do not share their keys */
    Traffic *traffic;           /* NULL where there is no server */
    bool real_folders;          /* a folder outlasts its last file */
};

void store_free(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_free)

/* Waits for a stat's future. A missing key is no error: it gives true and NULL. */
bool store_stat_finish(Future *stat, Object **found, GError **error);
bool store_stat(Store *store, const char *key, Object **found, GError **error);

/* The same for `look`. */
bool store_look(Store *store, const char *path, Object **found, GError **error);

typedef enum { FOLDER_ABSENT, FOLDER_EMPTY, FOLDER_OCCUPIED } FolderState;
bool store_probe_folder(Store *store, const char *folder, FolderState *state, GError **error);

/* The described object that a successful write to `target` made. */
Object *target_result(const Target *target, const char *version, uint64_t size, int64_t modified);
Target *target_copy(const Target *target);
void target_free(Target *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Target, target_free)
/* The error of a write whose condition did not hold. */
bool target_conflict(const Target *target, GError **error);
