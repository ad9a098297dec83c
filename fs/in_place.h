/* The names and attributes of a store that is changed in place. Each change is made on the server
 * before the call returns. Safe from any thread. */
#pragma once

#include "core/in_place.h"
#include "fs/nodes.h"

bool in_place_resolve(Fs *fs, const char *path, Entry *entry, GError **error);

/* These two set `made`, which must be zeroed. */
bool in_place_make_folder(Fs *fs, const char *folder, uint32_t mode, Entry *made, GError **error);
bool in_place_make_link(Fs *fs, const char *path, const char *target, Entry *made, GError **error);
/* EPERM for a link that would lead out of the source, to this host's own files. */
char *in_place_read_link(Fs *fs, const char *path, GError **error);

/* Tells in_place_remove which version a process has read. */
void in_place_note_reader(Fs *fs, const Object *opened, pid_t pid);
bool in_place_remove(Fs *fs, const Entry *entry, pid_t pid, GError **error);
/* On success `to` stands for it under its new name. */
bool in_place_rename(Fs *fs, const Entry *from, Entry *to, bool replaces, GError **error);
bool in_place_alter(Fs *fs, NodeId node, const Alteration *change, GError **error);
