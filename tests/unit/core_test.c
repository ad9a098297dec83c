#include "core/extents.h"
#include "core/landings.h"
#include "core/partition.h"
#include "core/retry.h"
#include "core/transfer.h"
#include "fs/recent.h"
#include "tests/unit/support.h"

#define NEW_YEARS_EVE (INT64_C(1798759800) * NANOS_PER_SECOND) /* 2026-12-31 23:30 UTC */

static char *partition_at_new_years_eve(const char *template, const char *zone) {
    g_autoptr(Partitioning) partitioning = partitioning_new(template, zone, NULL);
    return partitioning_format(partitioning, NEW_YEARS_EVE);
}

static void partitions_follow_template_and_zone(void) {
    assert_text(partition_at_new_years_eve(PARTITION_DEFAULT, "UTC"),
                "year=2026/month=12/day=31/hour=23/");
    assert_text(partition_at_new_years_eve(PARTITION_DEFAULT, "Asia/Kolkata"),
                "year=2027/month=01/day=01/hour=05/");
    assert_text(partition_at_new_years_eve("dt=%F/", "-08:00"), "dt=2026-12-31/");
}

static void bad_templates_are_refused(void) {
    const char *templates[] = {"", "plain", "/y=%Y", "y=%Y//%m", "../%Y", "%Y/%q", "%Y%"};
    for (size_t i = 0; i < G_N_ELEMENTS(templates); i++)
        assert_fails(EINVAL, partitioning_new(templates[i], "UTC", &error));
    assert_fails(EINVAL, partitioning_new(PARTITION_DEFAULT, "Mars/Olympus", &error));
}

static void partitions_are_found_in_paths(void) {
    g_autoptr(Partitioning) hive = partitioning_new(PARTITION_DEFAULT, "UTC", NULL);
    g_autoptr(Partitioning) bare = partitioning_new("%d/%m/%Y", "UTC", NULL);
    PartitionMatch match;
    g_assert_cmpstr(partitioning_find(hive, "a/year=2020/month=01/x", &match), ==,
                    "year=2020/month=01/x");
    g_assert_cmpuint(match.levels, ==, 2);
    g_assert_null(partitioning_find(hive, "a/fiscalyear=2020/year=20/year=2020", &match));
    g_assert_null(partitioning_find(bare, "reports/12/x", &match));
    g_assert_null(partitioning_find(bare, "31/13/2020/x", &match));
    g_assert_cmpint(partitioning_match(bare, "31/12/2020/").rank, <,
                    partitioning_match(bare, "01/01/2021/").rank);
}

static void variants_round_trip(void) {
    const char *names[][2] = {{"orders.csv.gz", "orders~12.csv.gz"},
                              {"README", "README~12"},
                              {".env", ".env~12"},
                              {"a~2.txt", "a~2~12.txt"}};
    uint32_t variant;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        assert_text(variant_name(names[i][0], 12), names[i][1]);
        assert_text(variant_parse(names[i][1], &variant), names[i][0]);
        g_assert_cmpuint(variant, ==, 12);
    }
    const char *plain[] = {"a~", "a~1.txt", "a~02.txt", "~2", "a~2b.txt", "a.b~2", "a~99999999999"};
    for (size_t i = 0; i < G_N_ELEMENTS(plain); i++) {
        assert_text(variant_parse(plain[i], &variant), plain[i]);
        g_assert_cmpuint(variant, ==, 1);
    }
}

static void growing_parts_hold_5_tib(void) {
    PartPlan plan = {DEFAULT_PART_BYTES, true};
    uint64_t offset = 0;
    for (unsigned index = 0; index < MOST_PARTS; index++) {
        Part part = part_plan_get(plan, index);
        g_assert_cmpuint(part.offset, ==, offset);
        g_assert_cmpuint(part.length, <=, 5 * GIB);
        g_assert_cmpuint(part_plan_index(plan, offset), ==, index);
        offset += part.length;
        g_assert_cmpuint(part_plan_index(plan, offset - 1), ==, index);
    }
    g_assert_cmpuint(part_plan_capacity(plan), ==, offset);
    g_assert_cmpuint(offset, >=, 5 * KIB * GIB);
    g_assert_cmpuint(part_plan_get(plan, part_plan_index(plan, 10 * GIB)).length, ==, 8 * MIB);
}

static void given_part_size_stays_fixed(void) {
    PartPlan plan = {16 * MIB, false};
    g_assert_cmpuint(part_plan_get(plan, MOST_PARTS - 1).length, ==, 16 * MIB);
    g_assert_cmpuint(part_plan_capacity(plan), ==, 16 * MIB * MOST_PARTS);
}

static void retry_backs_off_until_patience_ends(void) {
    Retry retry = {.patience = 120};
    double now = 1000, pause, longest = 0;
    while (retry_after_failure(&retry, now, &pause)) {
        g_assert_cmpfloat(pause, <=, retry.failures == 1 ? 0.05 : 5);
        longest = MAX(longest, pause);
        now += pause;
    }
    g_assert_cmpfloat(longest, >=, 2.5);
    g_assert_cmpfloat_with_epsilon(now, 1120, 0.001);
}

static void extents_agree_with_a_bitmap(void) {
    enum { SIZE = 200 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GArray) extents = extents_new();
    bool present[SIZE + 1] = {0};
    for (unsigned step = 0; step < 5000; step++) {
        uint64_t start = random_below(random, SIZE - 10), end = start + 1 + random_below(random, 9);
        bool cuts = step % 30 == 0;
        if (cuts)
            extents_cut(extents, start);
        else
            extents_add(extents, (Extent){start, end});
        for (uint64_t at = start; at < (cuts ? SIZE : end); at++)
            present[at] = !cuts;

        Extent within = {random_below(random, SIZE), SIZE}, expected = within, gap;
        while (present[expected.start])
            expected.start++;
        for (expected.end = expected.start; expected.end < SIZE && !present[expected.end];)
            expected.end++;
        g_assert_cmpint(extents_find_gap(extents, within, &gap), ==, expected.start < SIZE);
        if (expected.start < SIZE)
            g_assert_cmpmem(&gap, sizeof gap, &expected, sizeof expected);
    }
}

static void buffers_outgrow_their_budget_into_a_file(void) {
    g_autoptr(Budget) budget = budget_new(2 * BLOCK_BYTES, g_get_tmp_dir(), NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autofree uint8_t *bytes = g_malloc(MIB), *back = g_malloc(MIB);
    fill_randomly(random, bytes, MIB);
    Buffer *buffer = buffer_new(budget);
    assert_ok(buffer_write(buffer, 0, bytes, MIB, &error));
    g_assert_cmpuint(budget_available(budget), ==, 0);
    assert_ok(buffer_read(buffer, 0, back, MIB, &error));
    g_assert_cmpmem(back, MIB, bytes, MIB);
    buffer_unref(buffer);
    g_assert_cmpuint(budget_available(budget), ==, 2 * BLOCK_BYTES);

    /* The next owner of those blocks must not see what was in them. */
    g_autoptr(Buffer) next = buffer_new(budget);
    assert_ok(buffer_write(next, 3, "x", 1, &error) && buffer_read(next, 0, back, 6, &error));
    g_assert_cmpmem(back, 6, "\0\0\0x\0\0", 6);
}

static void shares_add_up_to_the_crc(void) {
    static char bytes[300000];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(i * i >> 3);
    uint32_t sum = 0;
    for (size_t end = sizeof bytes, length; end > 0; end -= length) {
        length = (end + 2) / 3;
        sum ^= crc32c_share(crc32c_extend(0, bytes + end - length, length), sizeof bytes - end);
    }
    g_assert_cmphex(sum, ==, crc32c_extend(0, bytes, sizeof bytes));
}

static void crc32c_has_its_check_value(void) {
    g_autoptr(Budget) budget = budget_new(MIB, g_get_tmp_dir(), NULL);
    g_autoptr(Buffer) buffer = buffer_new(budget);
    uint32_t crc = 0;
    assert_ok(buffer_write(buffer, 0, "123456789", 9, &error) &&
              buffer_crc32c(buffer, &crc, &error));
    g_assert_cmphex(crc, ==, 0xE3069283);
}

static bool put_row(void *owner, NameTable *table, const char *path, const Object *object) {
    name_table_set(table, (RowId){path, "", 1}, object);
    return true;
}

/* Lists "old", while "old" is removed and "new" is stored. */
static NameTable *load_during_changes(void *cache, const char *folder, Load *load, GError **error) {
    g_autoptr(Object) object = object_new(g_strdup("f/new"), "v", 1, 0);
    NameTable *table = name_table_new();
    put_row(NULL, table, "old", object);
    folder_cache_note(cache, "f/old", NULL);
    folder_cache_note(cache, "f/new", object);
    return table;
}

static void a_late_listing_does_not_undo_changes(void) {
    FolderCache *cache = folder_cache_new((Lifetime){60, false}, 100, put_row, NULL);
    g_autoptr(NameTable) table = folder_cache_get(cache, "f/", load_during_changes, cache, NULL);
    g_assert_null(name_table_find(table, "old"));
    g_assert_nonnull(name_table_find(table, "new"));
    folder_cache_free(cache);
}

static void t6_what_is_recent_expires(void) {
    Recent *lasting = recent_new(3600, 2), *brief = recent_new(0.01, 2);
    for (uint64_t hash = 1; hash <= 5; hash++)
        recent_add(lasting, hash);
    recent_add(brief, 1);
    g_usleep(20000);
    g_assert_true(recent_has(lasting, 3) && recent_has(lasting, 5));
    g_assert_false(recent_has(lasting, 2) || recent_has(brief, 1));
    recent_free(lasting);
    recent_free(brief);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    ADD_TEST(partitions_follow_template_and_zone);
    ADD_TEST(bad_templates_are_refused);
    ADD_TEST(partitions_are_found_in_paths);
    ADD_TEST(variants_round_trip);
    ADD_TEST(growing_parts_hold_5_tib);
    ADD_TEST(given_part_size_stays_fixed);
    ADD_TEST(retry_backs_off_until_patience_ends);
    ADD_TEST(extents_agree_with_a_bitmap);
    ADD_TEST(buffers_outgrow_their_budget_into_a_file);
    ADD_TEST(crc32c_has_its_check_value);
    ADD_TEST(shares_add_up_to_the_crc);
    ADD_TEST(a_late_listing_does_not_undo_changes);
    ADD_TEST(t6_what_is_recent_expires);
    return g_test_run();
}
