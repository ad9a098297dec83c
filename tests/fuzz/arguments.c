/* What a user types: quantities, URLs and whole command lines. The first byte chooses. */
#include <inttypes.h>

#include "s3/endpoint.h"
#include "sftp/store.h"
#include "tests/fuzz/target.h"
#include "tools/quantity.h"
#include "tools/source.h"

static void check_quantity(char **texts) {
    const Quantity *kinds[] = {&quantity_count, &quantity_octal, &quantity_size, &quantity_time};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        uint64_t value = 0, whole = g_ascii_strtoull(texts[0], NULL, kinds[i]->base);
        g_assert(!quantity_parse(kinds[i], texts[0], &value) || (value >= whole && value != UNSET));
    }
    uint64_t milliseconds = key_hash(texts[0]) % 100000, found = 0;
    g_autofree char *text =
        g_strdup_printf("%" PRIu64 ".%03" PRIu64 "s", milliseconds / 1000, milliseconds % 1000);
    g_assert(quantity_parse(&quantity_time, text, &found));
    g_assert_cmpuint(found, ==, milliseconds);
}

static bool is_safe_for_ssh(const char *word) {
    return *word && *word != '-' && !strpbrk(word, "\t\r\n\"'`$;&|<>(){}*?!~");
}

static void check_source(char **texts) {
    g_auto(Sources) sources = {0};
    const Source *source = sources_add_place(&sources, texts[0], NULL);
    const char *folder = source ? source_local_folder(source) : NULL;
    g_assert(!folder || *folder == '/');
    if (!source || source->kind != SOURCE_SFTP)
        return;
    g_auto(SftpAddress) address = {0};
    const char *location = source->url + strlen("sftp://");
    g_assert(sftp_address_parse(&address, location, NULL));
    g_assert(is_safe_for_ssh(address.host) && (!address.user || is_safe_for_ssh(address.user)));
    g_assert(!address.port || g_ascii_string_to_unsigned(address.port, 10, 1, 65535, NULL, NULL));
    g_autofree char *whole = g_strconcat(address.authority, address.path, NULL);
    g_assert_cmpstr(whole, ==, location);
}

/* A password is refused and not repeated, unless it could be part of an IPv6 address. */
static void check_password(char **texts) {
    if (strchr(texts[0], '[') && strchr(texts[1], '/'))
        return;
    g_autofree char *location =
        g_strconcat(g_strdelimit(texts[0], "/", '_'), ":\1secret", texts[1], "@host", NULL);
    g_auto(SftpAddress) address = {0};
    g_autoptr(GError) error = NULL;
    g_assert(!sftp_address_parse(&address, location, &error));
    g_assert(!strstr(error->message, "\1secret"));
}

static void check_endpoint(char **texts) {
    Endpoint endpoint = {0};
    if (endpoint_init(&endpoint, texts[0], NULL))
        g_assert(g_str_has_prefix(endpoint.scheme, "http") && *endpoint.host &&
                 (!*endpoint.base_path || *endpoint.base_path == '/'));
    endpoint_clear(&endpoint);
}

static void check_options(char **texts) {
    for (unsigned command = FOR_MOUNT; command <= FOR_WATCH; command *= 2) {
        g_auto(Options) options = {0};
        g_autoptr(GError) error = NULL;
        bool parsed = options_parse(&options, command, texts, &error);
        g_assert(parsed ? options.memory >= 16 * MIB && options.concurrency > 0
                        : error_code(error) == EINVAL);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    void (*const checks[])(char **) = {check_quantity, check_source, check_password, check_endpoint,
                                       check_options};
    if (length == 0)
        return 0;
    g_auto(GStrv) texts = texts_of(bytes + 1, length - 1, 5);
    checks[*bytes % G_N_ELEMENTS(checks)](texts);
    return 0;
}
