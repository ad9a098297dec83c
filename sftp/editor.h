/* A file that is open for writing; see InPlaceOps. */
#pragma once

#include "sftp/state.h"

Editor *sftp_edit(Store *base, const char *path, int flags, uint32_t mode, Object **state,
                  GError **error);
bool sftp_editor_widen(Editor *base, int flags, GError **error);
bool sftp_editor_write(Editor *base, uint64_t offset, const void *data, size_t length,
                       GError **error);
bool sftp_editor_read(Editor *base, uint64_t offset, void *out, size_t *length, GError **error);
Object *sftp_editor_alter(Editor *base, const Alteration *change, GError **error);
bool sftp_editor_replaces(const Editor *base);
bool sftp_editor_drain(Editor *base, GError **error);
Object *sftp_editor_settle(Editor *base, Settling how, GError **error);
void sftp_editor_moved(Editor *base, const char *path);
void sftp_editor_free(Editor *base);
