#include "core/transfer.h"

/* Growing parts keep their first size for long enough to cover nearly all files (15 GiB by
 * default), and then double in steps. The last step has parts of 4 GiB. */
#define UNGROWN_PARTS 2008
#define PARTS_PER_STEP 888

static unsigned parts_in_step(PartPlan plan, unsigned step) {
    return !plan.grows ? MOST_PARTS : step == 0 ? UNGROWN_PARTS : PARTS_PER_STEP;
}

Part part_plan_get(PartPlan plan, unsigned index) {
    Part part = {0, 0, plan.first_size};
    for (unsigned step = 0;; step++) {
        unsigned count = MIN(parts_in_step(plan, step), index - part.index);
        part.index += count;
        part.offset += count * part.length;
        if (count < parts_in_step(plan, step))
            return part;
        part.length *= plan.grows ? 2 : 1;
    }
}

unsigned part_plan_index(PartPlan plan, uint64_t offset) {
    for (unsigned step = 0, first = 0;; first += parts_in_step(plan, step++)) {
        Part part = part_plan_get(plan, first);
        uint64_t ahead = (offset - part.offset) / part.length;
        if (ahead < parts_in_step(plan, step))
            return first + (unsigned)ahead;
    }
}

uint64_t part_plan_capacity(PartPlan plan) {
    return part_plan_get(plan, MOST_PARTS).offset;
}

Object *put_text(const Transfers *transfers, const Target *target, const char *text,
                 GError **error) {
    g_autoptr(Buffer) content = buffer_new(transfers->budget);
    return buffer_write(content, 0, text, strlen(text), error)
               ? transfers->store->ops->put(transfers->store, target, content, error)
               : NULL;
}
