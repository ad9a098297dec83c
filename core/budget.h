/* The memory that file contents may occupy, handed out in blocks. When it is used up, blocks live
 * in a temporary file instead, so nobody has to wait for memory that a stalled writer holds.
 * A budget is safe from any thread; a block may be read by many threads or written by one. */
#pragma once

#include <stdint.h>

#include "core/error.h"

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)
#define GIB ((uint64_t)1 << 30)
#define BLOCK_BYTES (128 * KIB)

typedef struct Budget Budget;
typedef struct Block Block;

Budget *budget_new(uint64_t bytes, const char *temp_dir, GError **error);
void budget_free(Budget *budget);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Budget, budget_free)

uint64_t budget_size(const Budget *budget);
uint64_t budget_available(Budget *budget);
/* What its blocks take up in the temporary file. */
uint64_t budget_spilled(Budget *budget);
/* Returns the memory to the system if none was taken since the last call. */
void budget_trim(Budget *budget);

/* A new block reads as zeros. It is in memory if `in_memory` and the budget allow. */
Block *block_new(Budget *budget, bool in_memory, GError **error);
Block *block_ref(Block *block);
void block_unref(Block *block);

bool block_write(Block *block, size_t offset, const void *data, size_t length, GError **error);
bool block_read(const Block *block, size_t offset, void *out, size_t length, GError **error);
/* The bytes themselves, or NULL if they have to be read. */
const void *block_peek(const Block *block, size_t offset, size_t length);
/* Makes everything from `length` on read as zeros. */
void block_cut(Block *block, size_t length);
