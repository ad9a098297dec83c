#include "s3/key_call.h"

#include <sys/stat.h>

#include "s3/xml.h"

#define ATTEMPTS 3
#define PAUSE_MICROSECONDS 200000
#define PROBE_SECONDS 1L
#define CALL_SECONDS 10L
#define LARGEST_TOKEN_BYTES MIB

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Exchange, exchange_clear)

static void attempt(const KeyCall *call, Exchange *exchange) {
    CURL *handle = curl_easy_init();
    exchange_attach(exchange, handle);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT, exchange->stall_seconds);
    if (call->is_local)
        curl_easy_setopt(handle, CURLOPT_NOPROXY, "*");
    exchange->result = curl_easy_perform(handle);
    curl_easy_cleanup(handle);
}

static bool may_pass(const Exchange *exchange, const char *code) {
    return exchange->result != CURLE_OK || exchange->status >= 500 || exchange->status == 429 ||
           (code &&
            (g_str_equal(code, "Throttling") || g_str_equal(code, "IDPCommunicationError")));
}

GString *key_call_run(const KeyCall *call, GError **error) {
    g_auto(Exchange) exchange = {.method = call->method,
                                 .url = g_strdup(call->url),
                                 .headers = curl_slist_append(NULL, "Expect:"),
                                 .ca_bundle = call->ca_bundle,
                                 .stall_seconds = call->is_probe ? PROBE_SECONDS : CALL_SECONDS,
                                 .text = g_string_new(call->body)};
    for (unsigned i = 0; call->headers && i < call->headers->len; i++)
        exchange.headers = curl_slist_append(exchange.headers, call->headers->pdata[i]);
    for (unsigned long number = 1;; g_usleep(PAUSE_MICROSECONDS * number++)) {
        attempt(call, &exchange);
        if (exchange.result == CURLE_OK && exchange.status == 200)
            return g_steal_pointer(&exchange.reply);
        /* The message beside it may quote the token. */
        g_autofree char *code = xml_find(exchange.reply, "Code");
        if (number < ATTEMPTS && !call->is_probe && may_pass(&exchange, code))
            continue;
        if (exchange.result != CURLE_OK)
            error_set(error, EIO, "cannot reach %s: %s", call->source,
                      curl_easy_strerror(exchange.result));
        else
            error_set(error, exchange.status == 404 ? ENOENT : EACCES,
                      "%s gave no keys: HTTP %ld %.60s", call->source, exchange.status,
                      code ? code : "");
        return NULL;
    }
}

char *token_read(const char *path, GError **error) {
    struct stat info;
    char *token = NULL;
    if (stat(path, &info) != 0)
        error_from_errno(error, "cannot read the token in '%s'", path);
    else if (!S_ISREG(info.st_mode) || (uint64_t)info.st_size > LARGEST_TOKEN_BYTES)
        error_set(error, EINVAL, "'%s' is no token: it is not a file of at most 1 MiB", path);
    else if (g_file_get_contents(path, &token, NULL, error))
        g_strstrip(token);
    return token;
}
