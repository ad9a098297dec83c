#include "core/budget.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "core/io.h"
#include "core/sync.h"

/* Equal slots in memory or in the file. The last freed is reused first, while it is still warm. */
typedef struct {
    GArray *freed;
    uint32_t never_used;
} Slots;

struct Budget {
    char *memory;
    uint32_t memory_slots;
    char *temp_dir;

    pthread_mutex_t lock;
    Slots in_memory, in_file;
    int temp_fd;
    bool taken_since_trim;
};

struct Block {
    Budget *budget;
    atomic_int references;
    uint32_t slot;
    char *memory;  /* NULL in the file */
    size_t filled; /* what lies beyond is left from an earlier owner */
};

static uint32_t slots_used(const Slots *slots) {
    return slots->never_used - slots->freed->len;
}

static uint32_t slots_take(Slots *slots) {
    if (slots->freed->len == 0)
        return slots->never_used++;
    uint32_t slot = g_array_index(slots->freed, uint32_t, slots->freed->len - 1);
    g_array_set_size(slots->freed, slots->freed->len - 1);
    return slot;
}

Budget *budget_new(uint64_t bytes, const char *temp_dir, GError **error) {
    uint64_t slots = bytes / BLOCK_BYTES;
    void *memory = mmap(NULL, slots * BLOCK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) {
        error_from_errno(error, "cannot reserve memory for buffers; lower --memory");
        return NULL;
    }
    madvise(memory, slots * BLOCK_BYTES, MADV_HUGEPAGE);
    Budget *budget = g_new0(Budget, 1);
    budget->memory = memory;
    budget->memory_slots = (uint32_t)slots;
    budget->temp_dir = g_strdup(temp_dir);
    budget->temp_fd = -1;
    budget->in_memory.freed = g_array_new(false, false, sizeof(uint32_t));
    budget->in_file.freed = g_array_new(false, false, sizeof(uint32_t));
    pthread_mutex_init(&budget->lock, NULL);
    return budget;
}

void budget_free(Budget *budget) {
    munmap(budget->memory, budget_size(budget));
    fd_close(&budget->temp_fd);
    g_array_unref(budget->in_memory.freed);
    g_array_unref(budget->in_file.freed);
    g_free(budget->temp_dir);
    g_free(budget);
}

uint64_t budget_size(const Budget *budget) {
    return budget->memory_slots * BLOCK_BYTES;
}

uint64_t budget_available(Budget *budget) {
    LOCKED(&budget->lock);
    return (budget->memory_slots - slots_used(&budget->in_memory)) * BLOCK_BYTES;
}

uint64_t budget_spilled(Budget *budget) {
    LOCKED(&budget->lock);
    return slots_used(&budget->in_file) * BLOCK_BYTES;
}

void budget_trim(Budget *budget) {
    LOCKED(&budget->lock);
    Slots *slots = &budget->in_memory;
    if (!budget->taken_since_trim && slots->never_used > 0 && slots_used(slots) == 0) {
        madvise(budget->memory, budget_size(budget), MADV_DONTNEED);
        g_array_set_size(slots->freed, 0);
        slots->never_used = 0;
    }
    budget->taken_since_trim = false;
}

static bool temp_file_failed(const Budget *budget, GError **error) {
    return error_from_errno(error, "cannot use a temporary file in '%s' (TMPDIR moves it)",
                            budget->temp_dir);
}

static bool open_temp_file_locked(Budget *budget, GError **error) {
    if (budget->temp_fd < 0)
        budget->temp_fd = io_open_temporary(budget->temp_dir);
    return budget->temp_fd >= 0 || temp_file_failed(budget, error);
}

Block *block_new(Budget *budget, bool in_memory, GError **error) {
    LOCKED(&budget->lock);
    in_memory = in_memory && slots_used(&budget->in_memory) < budget->memory_slots;
    if (!in_memory && !open_temp_file_locked(budget, error))
        return NULL;
    Block *block = g_new0(Block, 1);
    block->budget = budget;
    block->references = 1;
    block->slot = slots_take(in_memory ? &budget->in_memory : &budget->in_file);
    block->memory = in_memory ? budget->memory + block->slot * BLOCK_BYTES : NULL;
    budget->taken_since_trim = true;
    return block;
}

Block *block_ref(Block *block) {
    block->references++;
    return block;
}

void block_unref(Block *block) {
    if (--block->references > 0)
        return;
    Budget *budget = block->budget;
    if (!block->memory)
        fallocate(budget->temp_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)(block->slot * BLOCK_BYTES), BLOCK_BYTES);
    LOCKED(&budget->lock);
    g_array_append_val(block->memory ? budget->in_memory.freed : budget->in_file.freed,
                       block->slot);
    g_free(block);
}

static bool put(Block *block, size_t offset, const void *data, size_t length, GError **error) {
    if (block->memory)
        memcpy(block->memory + offset, data, length);
    else if (!io_write_at(block->budget->temp_fd, data, length, block->slot * BLOCK_BYTES + offset))
        return temp_file_failed(block->budget, error);
    block->filled = MAX(block->filled, offset + length);
    return true;
}

bool block_write(Block *block, size_t offset, const void *data, size_t length, GError **error) {
    static const char zeros[BLOCK_BYTES];
    if (offset > block->filled && !put(block, block->filled, zeros, offset - block->filled, error))
        return false;
    return put(block, offset, data, length, error);
}

bool block_read(const Block *block, size_t offset, void *out, size_t length, GError **error) {
    size_t stored = offset < block->filled ? MIN(length, block->filled - offset) : 0;
    memset((char *)out + stored, 0, length - stored);
    if (block->memory)
        memcpy(out, block->memory + offset, stored);
    else if (!io_read_at(block->budget->temp_fd, out, stored, block->slot * BLOCK_BYTES + offset))
        return temp_file_failed(block->budget, error);
    return true;
}

const void *block_peek(const Block *block, size_t offset, size_t length) {
    return block->memory && offset + length <= block->filled ? block->memory + offset : NULL;
}

void block_cut(Block *block, size_t length) {
    block->filled = MIN(block->filled, length);
}
