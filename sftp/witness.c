#include "sftp/witness.h"

#include "core/sync.h"

#define SAMPLE_BYTES 1024
#define SAMPLES 2

typedef struct {
    uint64_t offset;
    size_t length;
    char bytes[SAMPLE_BYTES];
} Sample;

typedef struct {
    Attributes latest;
    Sample samples[SAMPLES]; /* the file's start, and the end of what was read furthest in */
} Evidence;

struct Witness {
    const SftpStore *store;
    const char *path;
    pthread_mutex_t lock;
    Evidence evidence;
};

Witness *witness_new(const SftpStore *store, const char *path, const Attributes *opened) {
    Witness *witness = g_new(Witness, 1);
    *witness = (Witness){store, path, PTHREAD_MUTEX_INITIALIZER, {*opened}};
    return witness;
}

void witness_free(Witness *witness) {
    g_free(witness);
}

static void take_sample(Sample *sample, const Fetch *fetched, uint64_t offset, size_t length) {
    bool read =
        buffer_read(fetched->into, offset - fetched->range.start, sample->bytes, length, NULL);
    sample->offset = offset;
    sample->length = read ? length : 0;
}

void witness_note(Witness *witness, const Fetch *fetched) {
    LOCKED(&witness->lock);
    Sample *first = &witness->evidence.samples[0], *last = &witness->evidence.samples[1];
    size_t length = MIN(SAMPLE_BYTES, fetch_length(fetched));
    if (fetched->range.start == 0 && length > first->length)
        take_sample(first, fetched, 0, length);
    if (fetched->range.end > last->offset + last->length)
        take_sample(last, fetched, fetched->range.end - length, length);
}

static Evidence evidence_of(Witness *witness) {
    LOCKED(&witness->lock);
    return witness->evidence;
}

Attributes witness_latest(Witness *witness) {
    LOCKED(&witness->lock);
    return witness->evidence.latest;
}

bool attributes_differ(const Attributes *a, const Attributes *b) {
    uint32_t both = a->has & b->has;
    return ((both & HAS_SIZE) && a->size != b->size) ||
           ((both & HAS_TIMES) && a->mtime != b->mtime);
}

static bool has_changed(GError **error) {
    return error_set(error, ESTALE, "it has changed on the server since it was opened");
}

static bool has_sample(const Fetch *fetched, const Sample *sample) {
    char bytes[SAMPLE_BYTES];
    return fetch_length(fetched) == sample->length &&
           buffer_read(fetched->into, 0, bytes, sample->length, NULL) &&
           memcmp(bytes, sample->bytes, sample->length) == 0;
}

static void accept_growth(Witness *witness, const Attributes *now) {
    LOCKED(&witness->lock);
    if (now->size > witness->evidence.latest.size)
        witness->evidence.latest = *now;
}

/* It asks afresh, because attributes from other connections come in no order. */
bool witness_check_reopened(Witness *witness, Remote *file, GError **error) {
    Evidence known = evidence_of(witness);
    g_auto(Fetch) first = {0}, last = {0};
    Fetch *fetches[SAMPLES] = {&first, &last};
    for (int i = 0; i < SAMPLES; i++) {
        const Sample *sample = &known.samples[i];
        if (!fetch_new(fetches[i], witness->store->budget, sample->offset, sample->length, error))
            return false;
        fetch_start(fetches[i], file);
    }
    for (int i = 0; i < SAMPLES; i++) {
        if (!fetch_finish(fetches[i], file, witness->path, error))
            return false;
        if (!has_sample(fetches[i], &known.samples[i]))
            return has_changed(error);
    }
    if (!attributes_differ(&last.after, &known.latest))
        return true;
    if (last.after.size <= known.latest.size)
        return has_changed(error);
    accept_growth(witness, &last.after);
    return true;
}

bool witness_check(Witness *witness, Remote *file, const Attributes *now, GError **error) {
    Attributes latest = witness_latest(witness);
    return !attributes_differ(now, &latest) || witness_check_reopened(witness, file, error);
}
