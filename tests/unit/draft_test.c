/* Random writes, resizes and reads on drafts with tiny parts, beside a plain array. */
#include <glib/gstdio.h>

#include "core/draft.h"
#include "core/local_store.h"
#include "core/reader.h"
#include "tests/unit/support.h"

#define PART_BYTES BLOCK_BYTES
#define LARGEST (8 * PART_BYTES)

typedef struct {
    GRand *random;
    Transfers transfers;
    uint8_t *model, *scratch;
    uint64_t size;
    Object *stored;
} Trial;

static void resize_model(Trial *trial, uint64_t size) {
    if (size > trial->size)
        memset(trial->model + trial->size, 0, size - trial->size);
    trial->size = size;
}

static bool change_randomly(Trial *trial, Draft *draft, GError **error) {
    uint64_t kind = random_below(trial->random, 10);
    uint64_t offset = kind < 4 ? trial->size : random_below(trial->random, LARGEST);
    offset -= kind % 3 == 0 ? offset % PART_BYTES : 0;
    size_t length = 1 + random_below(trial->random, 2 * PART_BYTES);
    if (kind == 9 || offset + length > LARGEST) {
        offset = offset + length > LARGEST ? offset % (2 * PART_BYTES) : offset;
        resize_model(trial, offset);
        return draft_resize(draft, offset, error);
    }
    if (kind == 8 && offset + length <= trial->size) {
        if (!draft_read(draft, offset, trial->scratch, length, error))
            return false;
        g_assert_cmpmem(trial->scratch, length, trial->model + offset, length);
        return true;
    }
    resize_model(trial, MAX(trial->size, offset + length));
    fill_randomly(trial->random, trial->model + offset, length);
    return draft_write(draft, offset, trial->model + offset, length, error);
}

static void read_stored(Trial *trial, uint8_t *out) {
    g_autoptr(Reader) reader = reader_new(&trial->transfers, trial->stored);
    assert_ok(reader_read(reader, 0, out, trial->stored->size, &error));
}

/* Returns whether the draft could honour all its changes. */
static bool write_a_version(Trial *trial, bool keep_sent) {
    g_autofree char *token = g_uuid_string_random();
    Target target = {"file", trial->stored ? trial->stored->version : NULL, token, NO_TIME};
    g_autoptr(Buffer) bytes = buffer_new(trial->transfers.budget);
    g_autoptr(Draft) draft = draft_new(&trial->transfers, trial->stored, bytes, keep_sent, NULL);
    for (uint64_t steps = random_below(trial->random, 12); steps > 0; steps--) {
        g_autoptr(GError) refusal = NULL;
        if (!change_randomly(trial, draft, &refusal)) {
            g_assert_false(keep_sent);
            g_assert_cmpint(error_code(refusal), ==, ESPIPE);
            return false;
        }
        if (draft_needs_stream(draft))
            assert_ok(draft_stream_to(draft, &target, NULL, &error));
    }
    if (draft_needs_stream(draft))
        assert_ok(draft_stream_to(draft, &target, NULL, &error));
    g_autoptr(Object) result = NULL;
    assert_ok(result = draft_is_streaming(draft)
                           ? draft_commit_stream(draft, &error)
                           : draft_commit_whole(draft, &target, NULL, &error));
    object_assign(&trial->stored, result);
    return true;
}

static void drafts_store_what_was_written_or_refuse(void) {
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autoptr(Store) store = local_store_new(folder, NULL);
    g_autoptr(Budget) budget = budget_new(4 * BLOCK_BYTES, folder, NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    g_autofree uint8_t *model = g_malloc(LARGEST), *scratch = g_malloc(LARGEST);
    Trial trial = {random, {store, budget, {PART_BYTES, false}, PART_BYTES, 4}, model, scratch};
    g_assert_true(write_a_version(&trial, true));
    unsigned refused = 0;
    for (unsigned round = 0; round < 300; round++) {
        if (write_a_version(&trial, round % 2)) {
            read_stored(&trial, scratch);
            g_assert_cmpmem(scratch, trial.stored->size, model, trial.size);
        } else {
            refused++;
            read_stored(&trial, model);
            trial.size = trial.stored->size;
        }
        g_assert_cmpuint(budget_available(budget), ==, budget_size(budget));
    }
    g_assert_cmpuint(refused, >, 0);
    g_assert_cmpuint(refused, <, 140);
    assert_ok(store->ops->remove(store, "file", NULL, &error));
    object_unref(trial.stored);
    g_assert_cmpint(g_rmdir(folder), ==, 0);
}

static void a_file_past_the_last_part_is_too_big(void) {
    g_autoptr(Budget) budget = budget_new(MIB, g_get_tmp_dir(), NULL);
    g_autoptr(Buffer) bytes = buffer_new(budget);
    Transfers transfers = {NULL, budget, {5 * MIB, false}, 5 * MIB, 4};
    g_autoptr(Draft) draft = draft_new(&transfers, NULL, bytes, false, NULL);
    assert_ok(draft_write(draft, 5 * MIB * MOST_PARTS - 1, "x", 1, &error));
    assert_fails(EFBIG, draft_write(draft, 5 * MIB * MOST_PARTS, "x", 1, &error));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    ADD_TEST(drafts_store_what_was_written_or_refuse);
    ADD_TEST(a_file_past_the_last_part_is_too_big);
    return g_test_run();
}
