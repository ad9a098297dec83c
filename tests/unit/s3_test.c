#include "s3/endpoint.h"
#include "s3/page.h"
#include "s3/sigv4.h"
#include "s3/xml.h"
#include "tests/unit/support.h"

#define EMPTY_HASH "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
#define LIST(...) ((const char *[]){__VA_ARGS__, NULL})

static GPtrArray *array_of(const char **strings) {
    GPtrArray *array = g_ptr_array_new();
    for (; *strings; strings++)
        g_ptr_array_add(array, (char *)*strings);
    return array;
}

/* The setting of the examples in the Amazon S3 API Reference, "Signature Calculations for the
 * Authorization Header". */
static char *sign_example(const char *method, const char *key, const char **query,
                          const char **extra_headers, const char *payload_hash) {
    g_autofree char *hash_header = g_strconcat("x-amz-content-sha256: ", payload_hash, NULL);
    g_autoptr(GPtrArray) headers = array_of(extra_headers), pairs = array_of(query);
    g_ptr_array_add(headers, "x-amz-date: 20130524T000000Z");
    g_ptr_array_add(headers, "host: examplebucket.s3.amazonaws.com");
    g_ptr_array_add(headers, hash_header);
    g_autofree char *path = sigv4_encode_path(key), *query_text = sigv4_query(pairs);
    g_autofree char *timestamp = sigv4_timestamp(1369353600);
    Credentials keys = {"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", NULL};
    SignedRequest request = {method,       path,        query_text, headers,
                             payload_hash, "us-east-1", "s3",       timestamp};
    return sigv4_authorize(&request, &keys);
}

static void assert_signature(char *authorization, const char *signature) {
    g_assert_cmpstr(strrchr(authorization, '=') + 1, ==, signature);
    g_free(authorization);
}

static void signatures_match_the_published_examples(void) {
    assert_text(sign_example("GET", "/test.txt", LIST(NULL), LIST("range: bytes=0-9"), EMPTY_HASH),
                "AWS4-HMAC-SHA256 "
                "Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request, "
                "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date, "
                "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
    assert_signature(
        sign_example("GET", "/", LIST("prefix", "J", "max-keys", "2"), LIST(NULL), EMPTY_HASH),
        "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
    assert_signature(sign_example("GET", "/", LIST("lifecycle", ""), LIST(NULL), EMPTY_HASH),
                     "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543");
    assert_signature(
        sign_example("PUT", "/test$file.text", LIST(NULL),
                     LIST("x-amz-storage-class:  REDUCED_REDUNDANCY ",
                          "date: Fri,   24 May 2013 00:00:00 GMT"),
                     "44ce7dd67c959e0d3524ffac1771dfbba87d2b6b4b4e99e42034a8b803f8b072"),
        "98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd");
}

static void paths_and_queries_are_canonical(void) {
    assert_text(sigv4_encode_path("/a b+c//./../h=1&é~"), "/a%20b%2Bc//./../h%3D1%26%C3%A9~");
    g_autoptr(GPtrArray) pairs = array_of(LIST("a-b", "x/y", "a", "z"));
    assert_text(sigv4_query(pairs), "a=z&a-b=x%2Fy");
}

static char *address(const char *url, const char *region, const char *bucket, const char *key) {
    Endpoint endpoint;
    g_assert_true(endpoint_init(&endpoint, url, NULL));
    g_autofree char *host = NULL, *path = NULL;
    endpoint_address(&endpoint, region, bucket, key, &host, &path);
    endpoint_clear(&endpoint);
    return g_strconcat(host, path, NULL);
}

static void buckets_are_addressed_by_host_or_path(void) {
    assert_text(address(NULL, "eu-west-1", "lake", "a b"), "lake.s3.eu-west-1.amazonaws.com/a%20b");
    assert_text(address(NULL, "eu-west-1", "my.lake", "k"), "s3.eu-west-1.amazonaws.com/my.lake/k");
    assert_text(address(NULL, "cn-north-1", "", ""), "s3.cn-north-1.amazonaws.com.cn/");
    assert_text(address(NULL, "eusc-de-east-1", "lake", "soap"),
                "s3.eusc-de-east-1.amazonaws.eu/lake/soap");
    assert_text(address("https://s3.example:443/", "auto", "lake", ""), "s3.example/lake");
    assert_text(address("http://[::1]:9000/base", "auto", "lake", "k"), "[::1]:9000/base/lake/k");
    g_assert_false(region_is_valid("evil.example/"));
}

static Page *parse(const char *text, GError **error) {
    g_autoptr(GString) reply = g_string_new(text);
    return page_parse(reply, error);
}

static void keys_are_decoded_only_if_the_reply_says_so(void) {
#define ITEMS "<Contents><Key>a+b%2B</Key></Contents><Contents><Key>z%00</Key></Contents>"
    g_autoptr(Page) encoded = parse(" <R>" ITEMS "<EncodingType>url</EncodingType></R>", NULL);
    g_autoptr(Page) raw = parse("<R>" ITEMS "</R>", NULL);
    g_assert_cmpuint(encoded->items->len, ==, 1);
    g_assert_cmpstr(page_key(encoded, 0), ==, "a b+");
    g_assert_cmpstr(page_key(raw, 0), ==, "a+b%2B");
}

static void a_key_that_xml_forbids_hides_nothing(void) {
    g_autoptr(GString) reply = g_string_new("<R><Key>a&#x3;</Key><UploadId>7</UploadId></R>");
    assert_text(xml_find(reply, "UploadId"), "7");
}

static void bad_xml_is_refused(void) {
    g_autoptr(GString) deep = g_string_new(NULL);
    for (unsigned i = 0; i < 200; i++)
        g_string_append(deep, i < 100 ? "<a>" : "</a>");
    assert_fails(EIO, parse(deep->str, &error));
    assert_fails(EIO, parse("<!DOCTYPE R [<!ENTITY a 'b'>]><R>&a;</R>", &error));
    assert_fails(EIO, parse("<R><Contents><Key>a</Key>", &error));
    assert_fails(EIO, parse("<R><IsTruncated>true</IsTruncated></R>", &error));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    ADD_TEST(signatures_match_the_published_examples);
    ADD_TEST(paths_and_queries_are_canonical);
    ADD_TEST(buckets_are_addressed_by_host_or_path);
    ADD_TEST(keys_are_decoded_only_if_the_reply_says_so);
    ADD_TEST(a_key_that_xml_forbids_hides_nothing);
    ADD_TEST(bad_xml_is_refused);
    return g_test_run();
}
