/* The URL of a container's keys, which is only read here. If it passes for local, libcurl finds the
 * same host in it. */
#include "s3/host_keys.c" // NOLINT(bugprone-suspicious-include)

#include "tests/fuzz/target.h"

static char *host_for_libcurl(const char *url) {
    CURLU *parsed = curl_url();
    char *host = NULL;
    if (curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK)
        curl_url_get(parsed, CURLUPART_HOST, &host, 0);
    char *copy = g_strdup(host);
    curl_free(host);
    curl_url_cleanup(parsed);
    return copy;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_auto(GStrv) texts = texts_of(bytes, length, 1);
    bool is_local = false;
    if (!is_trusted(texts[0], &is_local))
        return 0;
    g_assert(is_local || g_ascii_strncasecmp(texts[0], "https:", strlen("https:")) == 0);
    g_autofree char *host = is_local ? host_for_libcurl(texts[0]) : NULL;
    g_autofree char *plain = g_strconcat("http://", host, NULL);
    g_assert(!host || is_trusted(plain, &is_local));
    return 0;
}
