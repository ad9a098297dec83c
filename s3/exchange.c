#include "s3/exchange.h"

#include <stdio.h>

/* A page of 1,000 longest keys, fully escaped, is under 4 MiB. */
#define LARGEST_REPLY (16 * MIB)
#define MOST_HEADERS 1000
#define BULK_BUFFER_BYTES BLOCK_BYTES
#define CONNECT_SECONDS 10L

static uint64_t body_length(const Exchange *exchange) {
    return exchange->content ? buffer_length(exchange->content)
           : exchange->text  ? exchange->text->len
                             : 0;
}

static size_t give_body(char *out, size_t size, size_t count, void *data) {
    Exchange *exchange = data;
    size_t length = MIN(size * count, body_length(exchange) - exchange->sent);
    if (exchange->text)
        memcpy(out, exchange->text->str + exchange->sent, length);
    else if (exchange->content &&
             !buffer_read(exchange->content, exchange->sent, out, length, &exchange->local_failure))
        return CURL_READFUNC_ABORT;
    exchange->sent += length;
    return length;
}

/* libcurl sends again by itself when a reused connection turns out to be dead. */
static int rewind_body(void *data, curl_off_t offset, int origin) {
    ((Exchange *)data)->sent = (uint64_t)offset;
    return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

static int count_request(void *exchange, char *address, char *own_address, int port, int own_port) {
    ((Exchange *)exchange)->requests++;
    return CURL_PREREQFUNC_OK;
}

static size_t take_header(char *line, size_t size, size_t count, void *data) {
    Exchange *exchange = data;
    size_t length = size * count;
    g_autofree char *text = g_strchomp(g_strndup(line, length));
    char *colon = strchr(text, ':');
    if (g_str_has_prefix(text, "HTTP/") && strchr(text, ' ')) {
        exchange->status = (long)g_ascii_strtoll(strchr(text, ' '), NULL, 10);
        g_ptr_array_set_size(exchange->reply_headers, 0);
    } else if (colon && exchange->reply_headers->len < MOST_HEADERS) {
        g_autofree char *name = g_ascii_strdown(text, colon - text);
        g_ptr_array_add(exchange->reply_headers,
                        g_strconcat(name, ": ", g_strchug(colon + 1), NULL));
    }
    return length;
}

static size_t take_body(char *bytes, size_t size, size_t count, void *data) {
    Exchange *exchange = data;
    size_t length = size * count;
    bool to_sink = exchange->sink && exchange->status / 100 == 2;
    if (exchange->received + length > (to_sink ? buffer_length(exchange->sink) : LARGEST_REPLY)) {
        error_set(&exchange->local_failure, EIO, "the server sent more than was asked for");
        return 0;
    }
    if (!to_sink)
        g_string_append_len(exchange->reply, bytes, (gssize)length);
    else if (!buffer_write(exchange->sink, exchange->received, bytes, length,
                           &exchange->local_failure))
        return 0;
    exchange->received += length;
    return length;
}

static void forget_reply(Exchange *exchange) {
    g_clear_error(&exchange->local_failure);
    g_clear_pointer(&exchange->reply_headers, g_ptr_array_unref);
    if (exchange->reply)
        g_string_free(g_steal_pointer(&exchange->reply), true);
    exchange->sent = exchange->received = 0;
    exchange->status = 0;
    exchange->result_text[0] = '\0';
}

static void attach_connection(const Exchange *exchange, CURL *handle) {
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    /* HTTP/2 would put all parts on one TCP stream. */
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, MIN(CONNECT_SECONDS, exchange->stall_seconds));
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, exchange->stall_seconds);
    curl_easy_setopt(handle, CURLOPT_DNS_SHUFFLE_ADDRESSES, 1L);
    /* With a CA directory set as well, the bundle is parsed again for every connection. */
    curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    if (exchange->ca_bundle)
        curl_easy_setopt(handle, CURLOPT_CAINFO, exchange->ca_bundle);
}

void exchange_attach(Exchange *exchange, CURL *handle) {
    forget_reply(exchange);
    exchange->reply_headers = g_ptr_array_new_with_free_func(g_free);
    exchange->reply = g_string_new(NULL);

    attach_connection(exchange, handle);
    curl_easy_setopt(handle, CURLOPT_URL, exchange->url);
    curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, exchange->headers);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "hourfs/" HOURFS_VERSION);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, exchange->result_text);
    curl_easy_setopt(handle, CURLOPT_PREREQFUNCTION, count_request);
    curl_easy_setopt(handle, CURLOPT_PREREQDATA, exchange);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, exchange->method);
    curl_easy_setopt(handle, CURLOPT_NOBODY, (long)g_str_equal(exchange->method, "HEAD"));
    if (exchange->sink && buffer_length(exchange->sink) > BULK_BUFFER_BYTES)
        curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)BULK_BUFFER_BYTES);
    if (!g_str_equal(exchange->method, "PUT") && !g_str_equal(exchange->method, "POST"))
        return;
    curl_easy_setopt(handle, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(handle, CURLOPT_INFILESIZE_LARGE, (curl_off_t)body_length(exchange));
    curl_easy_setopt(handle, CURLOPT_READFUNCTION, give_body);
    curl_easy_setopt(handle, CURLOPT_READDATA, exchange);
    curl_easy_setopt(handle, CURLOPT_SEEKFUNCTION, rewind_body);
    curl_easy_setopt(handle, CURLOPT_SEEKDATA, exchange);
    if (body_length(exchange) > BULK_BUFFER_BYTES)
        curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, (long)BULK_BUFFER_BYTES);
}

void exchange_clear(Exchange *exchange) {
    forget_reply(exchange);
    g_clear_pointer(&exchange->url, g_free);
    g_clear_pointer(&exchange->headers, curl_slist_free_all);
    g_clear_pointer(&exchange->content, buffer_unref);
    g_clear_pointer(&exchange->sink, buffer_unref);
    if (exchange->text)
        g_string_free(g_steal_pointer(&exchange->text), true);
}

const char *exchange_header(const Exchange *exchange, const char *name) {
    size_t length = strlen(name);
    for (unsigned i = 0; exchange->reply_headers && i < exchange->reply_headers->len; i++) {
        const char *header = exchange->reply_headers->pdata[i];
        if (strncmp(header, name, length) == 0 && header[length] == ':')
            return header + length + 2;
    }
    return NULL;
}
