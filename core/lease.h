/* Keeps processes on any hosts from doing one job at once, by an object that its holder rewrites
 * every few seconds. docs/formats.md describes it. Safe from any thread. */
#pragma once

#include "core/transfer.h"

typedef struct Lease Lease;

/* Takes the lease `name` in `folder`. EBUSY if a live process has it, or has one in that folder
 * whose name does not end in `kin`. Telling whether a holder on another host lives takes a while.
 */
Lease *lease_take(const Transfers *transfers, const char *folder, const char *name, const char *kin,
                  GError **error);
/* Whether it is ours for some seconds more. Waits while that is in doubt. */
bool lease_check(Lease *lease, GError **error);
void lease_release(Lease *lease);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lease, lease_release)
