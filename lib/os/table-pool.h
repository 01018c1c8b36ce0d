/* Keeps a few large tables of counts for use again: clearing one costs far less than having the kernel
 * hand out fresh pages. Any thread may call it. NULL is a pool that keeps nothing. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct TablePool TablePool;

TablePool *table_pool_new (void);
void table_pool_free (TablePool *self);

/* A table of zeros, to be returned with the same length. */
uint64_t *table_pool_take (TablePool *self, size_t length);
void table_pool_return (TablePool *self, uint64_t *table, size_t length);
