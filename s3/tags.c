#include "s3/tags.h"

#include "s3/checksum.h"
#include "s3/xml.h"

static void collect_tag(void *tags, const char *parent, const char *name, char *text) {
    if (g_str_equal(parent, "Tag"))
        g_ptr_array_insert(tags,
                           (int)(((GPtrArray *)tags)->len & (g_str_equal(name, "Key") ? ~1U : ~0U)),
                           g_strdup(text));
}

GPtrArray *s3_tags_parse(const S3Call *call, const char *apart, char **value, GError **error) {
    g_autoptr(GPtrArray) tags = g_ptr_array_new_with_free_func(g_free);
    if (!xml_read(call->job.exchange.reply, collect_tag, tags, error))
        return NULL;
    for (unsigned i = 0; i + 1 < tags->len; i += 2) {
        if (!g_str_equal(tags->pdata[i], apart))
            continue;
        *value = g_strdup(tags->pdata[i + 1]);
        g_ptr_array_remove_range(tags, i, 2);
        break;
    }
    return g_steal_pointer(&tags);
}

S3Call *s3_tags_call(S3Call *call) {
    s3_call_query(call, "tagging", "");
    call->reply_root = g_str_equal(call->job.exchange.method, "GET") ? "Tagging" : NULL;
    return call;
}

bool s3_tags_put(const S3Store *store, const char *key, const GPtrArray *tags, GError **error) {
    GString *body = g_string_new("<Tagging><TagSet>");
    for (unsigned i = 0; i + 1 < tags->len; i += 2) {
        g_autofree char *tag =
            g_markup_printf_escaped("<Tag><Key>%s</Key><Value>%s</Value></Tag>",
                                    (char *)tags->pdata[i], (char *)tags->pdata[i + 1]);
        g_string_append(body, tag);
    }
    g_string_append(body, "</TagSet></Tagging>");

    g_autoptr(S3Call) call = s3_tags_call(s3_store_call(store, "PUT", key));
    call->job.exchange.text = body;
    if (!s3_add_md5(call, error))
        return false;
    g_autoptr(Future) put = s3_call_start(g_steal_pointer(&call));
    return future_wait(put, error);
}
