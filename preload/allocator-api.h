/* Constant tables of allocator functions and their argument positions. Arguments and results are words. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum
{
  N_API_ARGUMENTS = 6,
};

typedef enum
{
  API_FREE,
  API_ALLOCATE,
  API_ALLOCATE_INTO,   /* returns an errno, and stores the block where `block` points */
  API_COPY_TEXT,       /* returns a new string, unless it is given a `block` to fill */
  API_RESIZE,          /* keeps the block if it fails */
  API_RESIZE_OR_FREE,  /* frees the block if it fails */
  API_RESIZE_INTO,     /* as API_ALLOCATE_INTO, where `block` points to the old block too */
  API_RESIZE_IN_PLACE, /* xallocx(): may add up to the argument after `size`, and returns the new size */
  API_DESTROY_HEAP,    /* mi_heap_destroy(): frees all blocks of the heap `block` */
} ApiRole;

/* Arguments count from 1; 0 is for none. */
typedef struct
{
  const char *name;
  uint8_t role; /* an ApiRole */
  uint8_t block;
  uint8_t size;
  uint8_t count; /* of elements of `size` */
} ApiFunction;

/* Both lists end with a nameless entry. `replacement_api` is hooked only in replacement allocators, since the
 * C library's versions call `standard_api`. */
extern const ApiFunction standard_api[];
extern const ApiFunction replacement_api[];
