#include "s3/sigv4.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdbool.h>
#include <time.h>

#define DATE_LENGTH 8

typedef struct {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
} Digest;

char *sigv4_encode_path(const char *path) {
    return g_uri_escape_string(path, "/", false);
}

/* By the name alone, so that `a` comes before `a-b` whatever follows it. */
static int compare_names(const void *a, const void *b, void *separator) {
    const char *first = *(char *const *)a, *second = *(char *const *)b;
    size_t first_length = strcspn(first, separator), second_length = strcspn(second, separator);
    int order = strncmp(first, second, MIN(first_length, second_length));
    return order ? order : (int)first_length - (int)second_length;
}

char *sigv4_query(const GPtrArray *names_and_values) {
    g_autoptr(GPtrArray) pairs = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i + 1 < names_and_values->len; i += 2) {
        g_autofree char *name = g_uri_escape_string(names_and_values->pdata[i], NULL, false);
        g_autofree char *value = g_uri_escape_string(names_and_values->pdata[i + 1], NULL, false);
        g_ptr_array_add(pairs, g_strconcat(name, "=", value, NULL));
    }
    g_ptr_array_sort_with_data(pairs, compare_names, "=");
    g_ptr_array_add(pairs, NULL);
    return g_strjoinv("&", (char **)pairs->pdata);
}

char *sigv4_timestamp(int64_t unix_seconds) {
    struct tm utc;
    char text[sizeof "20130524T000000Z"] = "";
    strftime(text, sizeof text, "%Y%m%dT%H%M%SZ", gmtime_r(&(time_t){unix_seconds}, &utc));
    return g_strdup(text);
}

static void append_hex(GString *text, Digest digest) {
    for (size_t i = 0; i < sizeof digest.bytes; i++) {
        g_string_append_c(text, "0123456789abcdef"[digest.bytes[i] >> 4]);
        g_string_append_c(text, "0123456789abcdef"[digest.bytes[i] & 15]);
    }
}

static Digest hmac(const void *key, size_t key_length, const char *text, size_t length) {
    Digest digest = {0};
    HMAC(EVP_sha256(), key, (int)key_length, (const unsigned char *)text, length, digest.bytes,
         NULL);
    return digest;
}

/* Trimmed, with each run of spaces as one. */
static void append_header_value(GString *text, const char *value) {
    for (const char *word = value + strspn(value, " \t"); *word;) {
        size_t length = strcspn(word, " \t");
        g_string_append_len(text, word, (gssize)length);
        word += length + strspn(word + length, " \t");
        if (*word)
            g_string_append_c(text, ' ');
    }
}

static Digest hash_canonical_request(const SignedRequest *request, GString *signed_names) {
    g_autoptr(GPtrArray) headers = g_ptr_array_sized_new(request->headers->len);
    g_ptr_array_extend(headers, (GPtrArray *)request->headers, NULL, NULL);
    g_ptr_array_sort_with_data(headers, compare_names, ":");

    g_autoptr(GString) text = g_string_sized_new(1024);
    g_string_printf(text, "%s\n%s\n%s\n", request->method, request->path, request->query);
    for (unsigned i = 0; i < headers->len; i++) {
        const char *header = headers->pdata[i];
        size_t name_length = strcspn(header, ":");
        if (i > 0)
            g_string_append_c(signed_names, ';');
        g_string_append_len(signed_names, header, (gssize)name_length);
        g_string_append_len(text, header, (gssize)name_length + 1);
        append_header_value(text, header + name_length + 1);
        g_string_append_c(text, '\n');
    }
    g_string_append_printf(text, "\n%s\n%s", signed_names->str, request->payload_hash);
    Digest digest;
    SHA256((const unsigned char *)text->str, text->len, digest.bytes);
    return digest;
}

char *sigv4_authorize(const SignedRequest *request, const Credentials *credentials) {
    g_autofree char *scope = g_strdup_printf("%.*s/%s/%s/aws4_request", DATE_LENGTH,
                                             request->timestamp, request->region, request->service);
    g_autoptr(GString) signed_names = g_string_new(NULL);
    g_autoptr(GString) to_sign = g_string_new(NULL);
    g_string_printf(to_sign, "AWS4-HMAC-SHA256\n%s\n%s\n", request->timestamp, scope);
    append_hex(to_sign, hash_canonical_request(request, signed_names));

    g_autofree char *secret = g_strconcat("AWS4", credentials->secret, NULL);
    Digest key = hmac(secret, strlen(secret), request->timestamp, DATE_LENGTH);
    const char *steps[] = {request->region, request->service, "aws4_request", to_sign->str};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        key = hmac(key.bytes, sizeof key.bytes, steps[i], strlen(steps[i]));

    GString *header = g_string_new(NULL);
    g_string_printf(header, "AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=",
                    credentials->key_id, scope, signed_names->str);
    append_hex(header, key);
    return g_string_free(header, false);
}

void sigv4_sign(const SignedRequest *request, const Credentials *credentials) {
    GPtrArray *headers = request->headers;
    g_ptr_array_add(headers, g_strconcat("x-amz-date: ", request->timestamp, NULL));
    if (credentials->session_token)
        g_ptr_array_add(headers,
                        g_strconcat("x-amz-security-token: ", credentials->session_token, NULL));
    g_autofree char *authorization = sigv4_authorize(request, credentials);
    g_ptr_array_add(headers, g_strconcat("authorization: ", authorization, NULL));
}
