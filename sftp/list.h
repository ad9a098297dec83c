/* Listings, with many batches of names asked for at once. */
#pragma once

#include "sftp/state.h"

bool sftp_list(Store *base, Listing *listing, GError **error);
