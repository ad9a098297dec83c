/* What cJSON lacks for reports. */
#pragma once

#include <cjson/cJSON.h>
#include <glib.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(cJSON, cJSON_Delete)

/* NULL gives null. Bytes that are not UTF-8 become U+FFFD. */
cJSON *json_text(const char *text);
void json_add_text(cJSON *object, const char *name, const char *text);
/* With every digit, which a double would not keep. */
void json_add_count(cJSON *object, const char *name, uint64_t count);
/* As one line of the command's output. */
void json_print(const cJSON *value);
