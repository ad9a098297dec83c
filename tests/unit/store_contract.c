/* store_contract [GTEST_OPTION...] URL [MOUNT_OPTION...]
 * What core/store.h promises, checked on the empty store that the URL names. */
#include <fcntl.h>

#include "core/in_place.h"
#include "tests/unit/support.h"
#include "tools/source.h"

#define PART_BYTES (5 * MIB)

static Store *store;
static Budget *budget;

static Buffer *bytes_of(const void *data, size_t length) {
    Buffer *buffer = buffer_new(budget);
    assert_ok(buffer_write(buffer, 0, data, length, &error));
    return buffer;
}

/* Such a store has no conditions, so the cases that rest on them are not for it. */
static Object *write_in_place(const char *key, const char *text, GError **error) {
    for (const char *slash = key; (slash = strchr(slash, '/')); slash++) {
        g_autofree char *folder = g_strndup(key, (size_t)(slash + 1 - key));
        Object *made = store->ops->make_folder(store, folder, 0755, NULL);
        g_clear_pointer(&made, object_unref);
    }
    if (key_is_folder(key))
        return store->ops->look(store, key, error);
    const InPlaceOps *ops = store->in_place;
    g_autoptr(Object) before = NULL;
    Editor *editor = ops->edit(store, key, O_WRONLY | O_CREAT | O_TRUNC, 0644, &before, error);
    Object *after = editor && ops->editor_write(editor, 0, text, strlen(text), error)
                        ? ops->editor_settle(editor, SETTLE_CLOSE, error)
                        : NULL;
    g_clear_pointer(&editor, ops->editor_free);
    return after;
}

static Object *put_as(Target target, const char *text, GError **error) {
    if (store->in_place)
        return write_in_place(target.key, text, error);
    g_autofree char *token = g_uuid_string_random();
    g_autoptr(Buffer) content = bytes_of(text, strlen(text));
    target.token = target.token ? target.token : token;
    target.given_mtime = target.given_mtime ? target.given_mtime : NO_TIME;
    return store->ops->put(store, &target, content, error);
}

static Object *put(const char *key, const char *text) {
    Object *object;
    assert_ok(object = put_as((Target){.key = key}, text, &error));
    return object;
}

static Object *stat_key(const char *key) {
    Object *found = NULL;
    assert_ok(store_stat(store, key, &found, &error));
    return found;
}

static char *read_range(const Object *object, uint64_t offset, size_t length, GError **error) {
    g_autoptr(Buffer) into = buffer_new(budget);
    g_assert_true(buffer_reserve(into, 0, length, true, NULL));
    g_autoptr(Future) read = store->ops->read(store, object, offset, into);
    g_autofree char *text = g_malloc0(length + 1);
    return future_wait(read, error) && buffer_read(into, 0, text, length, error)
               ? g_steal_pointer(&text)
               : NULL;
}

static char *text_at(const char *key) {
    g_autoptr(Object) object = stat_key(key);
    return object ? read_range(object, 0, object->size, NULL) : NULL;
}

static void keep_key(void *keys, const Object *item) {
    g_tree_insert(keys, g_strdup(item->key), NULL);
}

static gboolean append_key(void *key, void *value, void *text) {
    g_string_append_printf(text, "%s|", (char *)key);
    return false;
}

static int compare_keys(const void *a, const void *b, void *unused) {
    return strcmp(a, b);
}

static char *list(const char *prefix, bool recursive, const char *after) {
    g_autoptr(GTree) keys = g_tree_new_full(compare_keys, NULL, g_free, NULL);
    Listing listing = {prefix, recursive, after, .visit = keep_key, .data = keys};
    assert_ok(store->ops->list(store, &listing, &error));
    g_assert_null(listing.stopped_at);
    GString *text = g_string_new(NULL);
    g_tree_foreach(keys, append_key, text);
    return g_string_free(text, false);
}

static void a_put_can_be_found_and_read(void) {
    g_autoptr(Object) written = put("d/a b+c%=&é.txt", "0123456789");
    g_autoptr(Object) found = stat_key(written->key);
    g_assert_true(object_same(found, written));
    g_assert_cmpuint(found->size, ==, 10);
    g_assert_cmpint(ABS(found->modified - time_now()), <, 60 * NANOS_PER_SECOND);
    assert_text(read_range(found, 3, 4, NULL), "3456");
    g_assert_null(stat_key("d"));
    g_assert_null(stat_key("d/missing"));
}

static void writes_are_conditional(void) {
    g_autoptr(Object) first = put("file", "first");
    assert_fails(EEXIST, put_as((Target){.key = "file"}, "second", &error));
    g_autoptr(Object) second = put_as((Target){"file", first->version}, "second", NULL);
    g_assert_false(object_same(first, second));
    assert_fails(ESTALE, put_as((Target){"file", first->version}, "third", &error));
    assert_text(text_at("file"), "second");
}

static void repeating_a_write_succeeds(void) {
    Target target = {.key = "file", .token = "once"};
    g_autoptr(Object) first = put_as(target, "text", NULL), again = put_as(target, "text", NULL);
    g_assert_true(object_same(first, again));
}

static void reading_another_version_is_stale(void) {
    g_autoptr(Object) first = put("file", "first");
    g_autoptr(Object) second = put_as((Target){"file", first->version}, "another", NULL);
    assert_fails(ESTALE, read_range(first, 0, 5, &error));
    assert_ok(store->ops->remove(store, "file", NULL, &error));
    assert_fails(ESTALE, read_range(second, 0, 5, &error));
}

static void listings_honour_prefix_depth_and_start(void) {
    const char *keys[] = {"a.txt", "a/x", "a/y/z", "ab", "b c+d", "e/"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        object_unref(put(keys[i], key_is_folder(keys[i]) ? "" : "text"));
    assert_text(list("", false, NULL), "a.txt|a/|ab|b c+d|e/|");
    assert_text(list("", true, NULL), "a.txt|a/x|a/y/z|ab|b c+d|e/|");
    assert_text(list("a", false, NULL), "a.txt|a/|ab|");
    assert_text(list("a/", false, NULL), "a/x|a/y/|");
    assert_text(list("a", true, "a/x"), "a/y/z|ab|");
    assert_text(list("missing/", true, NULL), "");
}

static FolderState probe(const char *folder) {
    FolderState state = FOLDER_ABSENT;
    assert_ok(store_probe_folder(store, folder, &state, &error));
    return state;
}

static void folders_can_be_empty(void) {
    g_assert_cmpint(probe("f/"), ==, FOLDER_ABSENT);
    object_unref(put("f/", ""));
    g_assert_cmpint(probe("f/"), ==, FOLDER_EMPTY);
    object_unref(put("f/file", ""));
    g_assert_cmpint(probe("f/"), ==, FOLDER_OCCUPIED);
    assert_ok(store->ops->remove(store, "f/file", NULL, &error) &&
              store->ops->remove(store, "f/", NULL, &error));
    g_assert_cmpint(probe("f/"), ==, FOLDER_ABSENT);
}

static void removal_spares_another_version(void) {
    g_autoptr(Object) first = put("file", "first");
    g_autoptr(Object) second = put_as((Target){"file", first->version}, "second", NULL);
    assert_fails(ESTALE, store->ops->remove(store, "file", first->version, &error));
    assert_text(text_at("file"), "second");
    assert_ok(store->ops->remove(store, "file", second->version, &error));
    g_assert_null(stat_key("file"));
}

static void time_and_name_are_kept(void) {
    Target target = {.key = "a~2", .given_mtime = 1577836800123456789, .given_name = "=?é?="};
    object_unref(put_as(target, "text", NULL));
    g_autoptr(Object) found = stat_key("a~2");
    g_assert_cmpint(object_mtime(found), ==, target.given_mtime);
    g_assert_cmpstr(found->given_name, ==, target.given_name);
    object_unref(store->ops->set_mtime(store, found, -1500000000, NULL));
    g_autoptr(Object) changed = stat_key("a~2");
    g_assert_cmpint(object_mtime(changed), ==, -1500000000);
}

static void send_part(Upload *upload, unsigned index, char letter, size_t length) {
    g_autofree char *text = g_strnfill(length, letter);
    g_autoptr(Buffer) content = bytes_of(text, length);
    g_autoptr(Future) sent =
        store->ops->upload_send(upload, (Part){index, index * PART_BYTES, length}, content);
    assert_ok(future_wait(sent, &error));
}

static Upload *start_upload(const char *key) {
    Upload *upload;
    Target target = {.key = key, .token = "upload", .given_mtime = NO_TIME};
    assert_ok(upload = store->ops->upload_new(store, &target, false, &error));
    return upload;
}

static void parts_come_in_any_order_and_show_at_the_commit(void) {
    Upload *upload = start_upload("large");
    send_part(upload, 2, 'z', 9);
    send_part(upload, 1, 'b', 3);
    send_part(upload, 0, 'x', PART_BYTES);
    send_part(upload, 0, 'a', PART_BYTES);
    assert_text(list("", true, NULL), "");
    g_autoptr(Object) object = NULL;
    assert_ok(object = store->ops->upload_commit(upload, 2, PART_BYTES + 3, &error));
    store->ops->upload_free(upload);
    g_autoptr(Object) found = stat_key("large");
    g_assert_true(object_same(found, object));
    g_assert_cmpuint(found->size, ==, PART_BYTES + 3);
    assert_text(read_range(found, PART_BYTES - 2, 5, NULL), "aabbb");
}

static void an_upload_loses_to_an_earlier_commit(void) {
    Upload *upload = start_upload("file");
    send_part(upload, 0, 'a', 3);
    object_unref(put("file", "winner"));
    assert_fails(EEXIST, store->ops->upload_commit(upload, 1, 3, &error));
    store->ops->upload_free(upload);
    assert_text(text_at("file"), "winner");
}

static void renaming_replaces_only_if_asked(void) {
    object_unref(put("a", "first"));
    object_unref(put("f/b", "second"));
    assert_fails(EEXIST, store->ops->rename(store, "a", "f/b", false, &error));
    assert_fails(EEXIST, store->ops->make_folder(store, "f/", 0755, &error));
    assert_ok(store->ops->rename(store, "a", "f/b", true, &error) &&
              store->ops->rename(store, "f/", "g/", false, &error));
    assert_fails(ENOENT, store->ops->look(store, "a", &error));
    assert_text(text_at("g/b"), "first");
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    ADD_TEST(a_put_can_be_found_and_read);
    ADD_TEST_IN("objects", writes_are_conditional);
    ADD_TEST_IN("objects", repeating_a_write_succeeds);
    ADD_TEST(reading_another_version_is_stale);
    ADD_TEST(listings_honour_prefix_depth_and_start);
    ADD_TEST(folders_can_be_empty);
    ADD_TEST(removal_spares_another_version);
    ADD_TEST_IN("objects", time_and_name_are_kept);
    ADD_TEST_IN("objects", parts_come_in_any_order_and_show_at_the_commit);
    ADD_TEST_IN("objects", an_upload_loses_to_an_earlier_commit);
    ADD_TEST_IN("folders", renaming_replaces_only_if_asked);

    g_auto(Options) options = {0};
    g_auto(Sources) sources = {0};
    assert_ok(options_parse(&options, FOR_MOUNT, argv + 1, &error));
    if (options.arguments->len > 0) {
        const Source *source = sources_add(&sources, NULL, options.arguments->pdata[0], NULL);
        assert_ok(sources_prepare(&sources, &options, &error) && sources_connect(&sources, &error));
        store = source->store;
        budget = sources.budget;
    }
    return g_test_run();
}
