#include "s3/metadata.h"

#include <inttypes.h>

#include "s3/sigv4.h"
#include "s3/tags.h"
#include "s3/xml.h"

#define WRITE_HEADER "x-amz-meta-hourfs"
#define FORMAT_VERSION "1"
#define NAME_HEADER "x-amz-meta-hourfs-name"
#define MTIME_HEADER "x-amz-meta-mtime"
#define ENCRYPTION_HEADER "x-amz-server-side-encryption"
#define MTIME_TAG "hourfs-mtime"
#define TAGGING_PROPERTY "x-amz-tagging: "

/* Seconds with a fraction, as rclone writes them. */
static char *format_mtime(int64_t mtime) {
    uint64_t distance = mtime < 0 ? -(uint64_t)mtime : (uint64_t)mtime;
    return g_strdup_printf("%s%" PRIu64 ".%09" PRIu64, mtime < 0 ? "-" : "",
                           distance / NANOS_PER_SECOND, distance % NANOS_PER_SECOND);
}

static int64_t parse_mtime(const char *text) {
    const char *digits = text ? text + (*text == '-') : "";
    char *rest;
    uint64_t seconds = g_ascii_strtoull(digits, &rest, 10);
    if (!g_ascii_isdigit(*digits) || seconds >= INT64_MAX / NANOS_PER_SECOND)
        return NO_TIME;
    int64_t time = (int64_t)seconds * NANOS_PER_SECOND;
    if (*rest == '.')
        for (int64_t unit = NANOS_PER_SECOND / 10; g_ascii_isdigit(*++rest); unit /= 10)
            time += (*rest - '0') * unit;
    return *rest && *rest != ' ' ? NO_TIME : digits == text ? time : -time;
}

/* A tag cannot be set on a condition, so its value names the version that it is meant for. */
static char *tag_suffix(const Object *object) {
    return g_strdup_printf(" %016" PRIx64, key_hash(object->version));
}

/* Whether a header goes along when the object is renamed or appended to. */
static bool is_property(const char *header) {
    static const char *const kept[] = {
        "content-type:",        "content-encoding:",    "content-language:",
        "cache-control:",       "content-disposition:", "x-amz-meta-",
        "x-amz-storage-class:", ENCRYPTION_HEADER ":",  ENCRYPTION_HEADER "-aws-kms-key-id:"};
    if (g_str_has_prefix(header, WRITE_HEADER) || g_str_has_prefix(header, MTIME_HEADER ":") ||
        g_str_has_suffix(header, ": ") || g_str_has_prefix(header, "x-amz-meta-md5chksum:"))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        if (g_str_has_prefix(header, kept[i]))
            return true;
    return false;
}

static Object *object_from_head(const S3Call *call, const char *key) {
    const Exchange *reply = &call->job.exchange;
    const char *length = exchange_header(reply, "content-length");
    const char *name = exchange_header(reply, NAME_HEADER);
    g_autofree char *etag = s3_call_etag(call);
    Object *object = object_new(g_strdup(key), etag ? etag : "", length ? s3_size_in(length) : 0,
                                s3_call_time(call, "last-modified"));
    object->described = true;
    object->given_mtime = parse_mtime(exchange_header(reply, MTIME_HEADER));
    object->given_name = name ? g_uri_unescape_string(name, NULL) : NULL;
    g_autoptr(GStrvBuilder) properties = g_strv_builder_new();
    for (unsigned i = 0; i < reply->reply_headers->len; i++)
        if (is_property(reply->reply_headers->pdata[i]))
            g_strv_builder_add(properties, reply->reply_headers->pdata[i]);
    object->properties = g_strv_builder_end(properties);
    return object;
}

static void apply_tags(Object *object, const S3Call *call) {
    g_autofree char *ours = NULL;
    g_autoptr(GPtrArray) tags = s3_tags_parse(call, MTIME_TAG, &ours, NULL);
    g_autofree char *suffix = tag_suffix(object);
    if (ours && g_str_has_suffix(ours, suffix))
        object->given_mtime = parse_mtime(ours);
    if (!tags || tags->len == 0)
        return;
    g_autofree char *encoded = sigv4_query(tags);
    unsigned count = g_strv_length(object->properties);
    object->properties = g_renew(char *, object->properties, count + 2);
    object->properties[count] = g_strconcat(TAGGING_PROPERTY, encoded, NULL);
    object->properties[count + 1] = NULL;
}

static void finish_stat(const S3Call *call, Object *object, GError *error) {
    if (error)
        g_prefix_error(&error, "cannot look up s3://%s/%s: ", call->bucket, call->key);
    future_finish(call->job.future, object, (GDestroyNotify)object_unref, error);
}

static void on_tags(S3Call *finished, GError *error) {
    g_autoptr(S3Call) call = finished;
    if (!error)
        apply_tags(call->subject, call);
    if (error_code(error) == EACCES || error_code(error) == ENOTSUP)
        g_clear_error(&error);
    finish_stat(call, g_steal_pointer(&call->subject), error);
}

static void on_head(S3Call *finished, GError *error) {
    g_autoptr(S3Call) call = finished;
    Object *object = error ? NULL : object_from_head(call, call->subject->key);
    const char *tags = error ? NULL : exchange_header(&call->job.exchange, "x-amz-tagging-count");
    if (!tags || g_str_equal(tags, "0")) {
        finish_stat(call, object, error);
        return;
    }
    S3Call *next = s3_tags_call(s3_call_new(call->client, "GET", call->bucket, call->key));
    next->subject = object;
    next->done = on_tags;
    s3_call_start_for(next, call->job.future);
}

Future *s3_stat(Store *store, const char *key) {
    GError *error = NULL;
    if (!store->ops->check_key(store, key, NULL)) {
        error_set(&error, ENOENT, "S3 cannot have the key '%s'", key);
        return future_new_finished(NULL, NULL, error);
    }
    S3Call *call = s3_store_call((S3Store *)store, "HEAD", key);
    call->subject = object_new(g_strdup(key), "", 0, 0);
    call->done = on_head;
    return s3_call_start(call);
}

/* For a store without tags: the object is copied onto itself, with other metadata. */
static Object *copy_with_mtime(Store *base, const Object *object, int64_t mtime, GError **error) {
    const S3Store *store = (S3Store *)base;
    g_autoptr(Object) present = NULL;
    if (!store_stat(base, object->key, &present, error))
        return NULL;
    g_autofree char *token = g_uuid_string_random();
    Target target = {
        .key = object->key, .replaces = object->version, .token = token, .given_mtime = mtime};
    if (!object_same(present, object)) {
        target_conflict(&target, error);
        return NULL;
    }
    target.given_name = present->given_name;
    target.properties = present->properties;
    S3Call *call = s3_store_call(store, "PUT", object->key);
    s3_describe_source(call, store, object);
    s3_call_header(call, "x-amz-metadata-directive: REPLACE");
    s3_describe_target(call, store, &target);
    call->reply_root = "CopyObjectResult";
    call->slow = true;
    g_autoptr(Future) copied = s3_call_start(call);
    g_autofree char *etag = future_wait(copied, error) ? s3_written_etag(call, error) : NULL;
    return etag ? target_result(&target, etag, object->size, s3_call_time(call, "date")) : NULL;
}

Object *s3_set_mtime(Store *base, const Object *object, int64_t mtime, GError **error) {
    const S3Store *store = (S3Store *)base;
    /* Tags are replaced as a set, so the others are read first, as late as can be. */
    g_autoptr(Future) get = s3_call_start(s3_tags_call(s3_store_call(store, "GET", object->key)));
    g_autoptr(GError) failure = NULL;
    const S3Call *got = future_get(get, &failure);
    if (error_code(failure) == ENOTSUP)
        return copy_with_mtime(base, object, mtime, error);
    if (failure)
        error_copy(error, failure);
    g_autofree char *before = NULL;
    g_autoptr(GPtrArray) tags = got ? s3_tags_parse(got, MTIME_TAG, &before, error) : NULL;
    if (tags && tags->len / 2 >= MOST_TAGS)
        return copy_with_mtime(base, object, mtime, error);
    if (tags) {
        g_autofree char *time = format_mtime(mtime), *suffix = tag_suffix(object);
        g_ptr_array_add(tags, g_strdup(MTIME_TAG));
        g_ptr_array_add(tags, g_strconcat(time, suffix, NULL));
    }
    if (!tags || !s3_tags_put(store, object->key, tags, error)) {
        error_prefix(error, "cannot tag s3://%s%s with its time: ", store->root, object->key);
        return NULL;
    }
    Object *changed = object_copy(object);
    changed->given_mtime = mtime;
    return changed;
}

/* By the start of its name, so that choosing a kind of encryption drops the old key too. */
static bool is_overridden(const S3Store *store, const char *property) {
    for (char **header = store->write_headers; *header; header++)
        if (strncmp(property, *header, strcspn(*header, ":")) == 0)
            return true;
    return false;
}

void s3_describe_source(S3Call *call, const S3Store *store, const Object *source) {
    g_autofree char *path = g_strconcat("/", store->root, source->key, NULL);
    g_autofree char *encoded = sigv4_encode_path(path);
    s3_call_header(call, "x-amz-copy-source: %s", encoded);
    s3_call_header(call, "x-amz-copy-source-if-match: \"%s\"", source->version);
}

void s3_describe_target(S3Call *call, const S3Store *store, const Target *target) {
    s3_call_header(call, WRITE_HEADER ": " FORMAT_VERSION " %s", target->token);
    if (target->given_mtime != NO_TIME) {
        g_autofree char *mtime = format_mtime(target->given_mtime);
        s3_call_header(call, MTIME_HEADER ": %s", mtime);
    }
    if (target->given_name) {
        g_autofree char *name = g_uri_escape_string(target->given_name, NULL, false);
        s3_call_header(call, NAME_HEADER ": %s", name);
    }
    for (char **header = target->properties; header && *header; header++)
        if (!is_overridden(store, *header))
            s3_call_header(call, "%s", *header);
    for (char **header = store->write_headers; *header; header++)
        s3_call_header(call, "%s", *header);
}

bool s3_find_own_write(const S3Store *store, const Target *target, uint64_t size, bool impatient,
                       Object **found, GError **error) {
    S3Call *call = s3_store_call(store, "HEAD", target->key);
    call->impatient = impatient;
    g_autoptr(Future) head = s3_call_start(call);
    g_autoptr(GError) failure = NULL;
    if (!future_wait(head, &failure))
        return error_code(failure) == ENOENT || error_copy(error, failure);
    g_autoptr(Object) object = object_from_head(call, target->key);
    g_autofree char *ours = g_strconcat(FORMAT_VERSION " ", target->token, NULL);
    bool is_ours = g_strcmp0(exchange_header(&call->job.exchange, WRITE_HEADER), ours) == 0;
    object_assign(found, is_ours && object->size == size ? object : NULL);
    return true;
}
