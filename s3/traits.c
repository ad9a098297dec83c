#include "s3/traits.h"

#include "core/log.h"
#include "s3/xml.h"

#define CRC_HEADERS "x-amz-checksum-"
#define CONDITION_HEADERS "if-"

void traits_note_server(Traits *traits, const Exchange *exchange) {
    const char *server = traits->is_known ? NULL : exchange_header(exchange, "server");
    if (server && g_str_has_prefix(server, "SeaweedFS"))
        traits->loses_keys = true;
    if (!server || !(g_str_equal(server, "AmazonS3") || g_str_has_prefix(server, "MinIO")))
        return;
    traits->is_known = true;
    traits_set_conditions(traits, CONDITIONS_KEPT);
}

void traits_set_conditions(Traits *traits, Conditions conditions) {
    if (atomic_exchange(&traits->conditions, conditions) != conditions &&
        conditions != CONDITIONS_KEPT)
        log_warning("this store has no conditional writes, so each key is looked up before it is "
                    "written; of two that write one key in the same instant, one may be lost");
}

static bool has_sent(const Exchange *exchange, const char *start) {
    for (const struct curl_slist *header = exchange->headers; header; header = header->next)
        if (g_str_has_prefix(header->data, start))
            return true;
    return false;
}

static bool is_write(const char *method) {
    return !g_str_equal(method, "GET") && !g_str_equal(method, "HEAD");
}

bool traits_learn(Traits *traits, const Exchange *exchange) {
    if (traits->is_known || (exchange->status != 400 && exchange->status != 501))
        return false;
    g_autofree char *code = xml_find(exchange->reply, "Code");
    bool is_unsupported = exchange->status == 501 || g_strcmp0(code, "NotImplemented") == 0;
    bool blames_header =
        (g_strcmp0(code, "InvalidArgument") == 0 || g_strcmp0(code, "InvalidRequest") == 0) &&
        strcasestr(exchange->reply->str, "checksum");
    /* This goes first, as nothing is lost with it: such a store gets Content-MD5 as well. */
    if ((is_unsupported || blames_header) && has_sent(exchange, CRC_HEADERS)) {
        if (!atomic_exchange(&traits->refuses_crc, true))
            log_info("this store refuses CRC32C, so uploads are checked by MD5 alone");
        return true;
    }
    /* Whoever sent it has looked the key up, unless conditions had been seen to work. */
    if (!is_unsupported || !is_write(exchange->method) || !has_sent(exchange, CONDITION_HEADERS) ||
        traits->conditions == CONDITIONS_KEPT)
        return false;
    traits_set_conditions(traits, CONDITIONS_REFUSED);
    return true;
}

bool traits_allow(const Traits *traits, const char *method, const char *header) {
    return !(traits->refuses_crc && g_str_has_prefix(header, CRC_HEADERS)) &&
           !(traits->conditions == CONDITIONS_REFUSED && is_write(method) &&
             g_str_has_prefix(header, CONDITION_HEADERS));
}
