/* What a failed exchange with S3 means. */
#pragma once

#include "s3/exchange.h"

typedef enum {
    FAULT_FINAL,
    FAULT_TRANSIENT,   /* the same request may succeed later */
    FAULT_CLOCK,       /* it may, if signed by the server's clock */
    FAULT_CREDENTIALS, /* it may, with newer credentials */
} FaultKind;

/* The error has the server's code, message and request id, and never a header of the request. */
FaultKind s3_explain_failure(const Exchange *exchange, GError **error);
/* The region that a failure points to, or NULL. */
char *s3_region_hint(const Exchange *exchange);
