/* Reading a file: in parallel ranges, over several connections where the server allows that, and
 * on from where it was after a cut. */
#pragma once

#include "sftp/state.h"

Object *sftp_open(Store *base, const Object *listed, uint64_t whole_up_to, GError **error);
Object *sftp_follow(Store *base, const Object *opened, GError **error);
Future *sftp_read(Store *base, const Object *object, uint64_t offset, Buffer *into);
