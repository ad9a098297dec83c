/* Finds out what is at a path, also from a server that leaves attributes out. */
#pragma once

#include "sftp/state.h"

/* `key` gets or loses its closing slash as the attributes say. */
Object *object_from_attributes(const char *key, const Attributes *attributes);
/* Whether they leave nothing to ask for. */
bool attributes_are_whole(const Attributes *attributes);

/* `type` is FXP_STAT, or FXP_LSTAT for a link itself. */
Future *look_start(SftpStore *store, Connection *connection, PacketType type, const char *key);
Object *look_finish(SftpStore *store, Connection *connection, Future *started, const char *key,
                    GError **error);
Object *look_once(SftpStore *store, Connection *connection, PacketType type, const char *key,
                  GError **error);

Object *sftp_look(Store *base, const char *path, GError **error);
Future *sftp_stat(Store *base, const char *key);
