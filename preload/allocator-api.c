#include "preload/allocator-api.h"

#include "preload/operator-new.h"

#define NEW(identifier, symbol) { symbol, API_ALLOCATE, .size = 1 },
#define DELETE(parameters)                                                                                   \
  { "_ZdlPv" parameters, API_FREE, .block = 1 },                                                             \
  {                                                                                                          \
    "_ZdaPv" parameters, API_FREE, .block = 1                                                                \
  }
#define TC_NEW(suffix)                                                                                       \
  { "tc_new" suffix, API_ALLOCATE, .size = 1 },                                                              \
  {                                                                                                          \
    "tc_newarray" suffix, API_ALLOCATE, .size = 1                                                            \
  }
#define TC_DELETE(suffix)                                                                                    \
  { "tc_delete" suffix, API_FREE, .block = 1 },                                                              \
  {                                                                                                          \
    "tc_deletearray" suffix, API_FREE, .block = 1                                                            \
  }

/* mimalloc has two forms of these: for the default heap, and with a heap as an extra first argument. */
#define MI_PAIR(name, role, block, size, count)                                                              \
  { "mi_" name, role, block, size, count },                                                                  \
  {                                                                                                          \
    "mi_heap_" name, role, (block) + !!(block), (size) + !!(size), (count) + !!(count)                       \
  }

/* The same, also with an alignment and an offset after the size. */
#define MI_FAMILY(name, ...)                                                                                 \
  MI_PAIR (name, __VA_ARGS__), MI_PAIR (name "_aligned", __VA_ARGS__),                                       \
      MI_PAIR (name "_aligned_at", __VA_ARGS__)

const ApiFunction standard_api[] = {
  { "free", API_FREE, .block = 1 },
  { "free_sized", API_FREE, .block = 1 },
  { "free_aligned_sized", API_FREE, .block = 1 },
  { "malloc", API_ALLOCATE, .size = 1 },
  { "valloc", API_ALLOCATE, .size = 1 },
  { "pvalloc", API_ALLOCATE, .size = 1 },
  { "aligned_alloc", API_ALLOCATE, .size = 2 },
  { "memalign", API_ALLOCATE, .size = 2 },
  { "calloc", API_ALLOCATE, .size = 2, .count = 1 },
  { "posix_memalign", API_ALLOCATE_INTO, .block = 1, .size = 3 },
  { "realloc", API_RESIZE, .block = 1, .size = 2 },
  { NULL },
};

const ApiFunction replacement_api[] = {
  DELETE (""),
  DELETE (MANGLED_SIZE),
  DELETE ("RKSt9nothrow_t"),
  DELETE ("St11align_val_t"),
  DELETE (MANGLED_SIZE "St11align_val_t"),
  DELETE ("St11align_val_tRKSt9nothrow_t"),
  { "cfree", API_FREE, .block = 1 },
  { "reallocarray", API_RESIZE, .block = 1, .size = 3, .count = 2 },
  { "reallocarr", API_RESIZE_INTO, .block = 1, .size = 3, .count = 2 },
  { "reallocf", API_RESIZE_OR_FREE, .block = 1, .size = 2 },
  { "strdup", API_COPY_TEXT, .block = 0 },
  { "strndup", API_COPY_TEXT, .block = 0 },
  { "realpath", API_COPY_TEXT, .block = 2 },

  /* jemalloc */
  { "dallocx", API_FREE, .block = 1 },
  { "sdallocx", API_FREE, .block = 1 },
  { "mallocx", API_ALLOCATE, .size = 1 },
  { "rallocx", API_RESIZE, .block = 1, .size = 2 },
  { "xallocx", API_RESIZE_IN_PLACE, .block = 1, .size = 2 },

  /* tcmalloc */
  { "tc_free", API_FREE, .block = 1 },
  { "tc_cfree", API_FREE, .block = 1 },
  { "tc_free_sized", API_FREE, .block = 1 },
  { "tc_free_aligned_sized", API_FREE, .block = 1 },
  TC_DELETE (""),
  TC_DELETE ("_sized"),
  TC_DELETE ("_nothrow"),
  TC_DELETE ("_aligned"),
  TC_DELETE ("_sized_aligned"),
  TC_DELETE ("_aligned_nothrow"),
  TC_NEW (""),
  TC_NEW ("_nothrow"),
  TC_NEW ("_aligned"),
  TC_NEW ("_aligned_nothrow"),
  { "tc_malloc", API_ALLOCATE, .size = 1 },
  { "tc_malloc_skip_new_handler", API_ALLOCATE, .size = 1 },
  { "tc_valloc", API_ALLOCATE, .size = 1 },
  { "tc_pvalloc", API_ALLOCATE, .size = 1 },
  { "tc_memalign", API_ALLOCATE, .size = 2 },
  { "tc_calloc", API_ALLOCATE, .size = 2, .count = 1 },
  { "tc_posix_memalign", API_ALLOCATE_INTO, .block = 1, .size = 3 },
  { "tc_realloc", API_RESIZE, .block = 1, .size = 2 },

  /* mimalloc */
  { "mi_free", API_FREE, .block = 1 },
  { "mi_cfree", API_FREE, .block = 1 },
  { "mi_free_size", API_FREE, .block = 1 },
  { "mi_free_aligned", API_FREE, .block = 1 },
  { "mi_free_size_aligned", API_FREE, .block = 1 },
  { "mi_heap_destroy", API_DESTROY_HEAP, .block = 1 },
  MI_FAMILY ("malloc", API_ALLOCATE, 0, 1, 0),
  MI_FAMILY ("zalloc", API_ALLOCATE, 0, 1, 0),
  MI_FAMILY ("calloc", API_ALLOCATE, 0, 2, 1),
  MI_FAMILY ("realloc", API_RESIZE, 1, 2, 0),
  MI_FAMILY ("rezalloc", API_RESIZE, 1, 2, 0),
  MI_FAMILY ("recalloc", API_RESIZE, 1, 3, 2),
  MI_PAIR ("malloc_small", API_ALLOCATE, 0, 1, 0),
  MI_PAIR ("zalloc_small", API_ALLOCATE, 0, 1, 0),
  MI_PAIR ("mallocn", API_ALLOCATE, 0, 2, 1),
  MI_PAIR ("reallocn", API_RESIZE, 1, 3, 2),
  MI_PAIR ("reallocf", API_RESIZE_OR_FREE, 1, 2, 0),
  MI_PAIR ("strdup", API_COPY_TEXT, 0, 0, 0),
  MI_PAIR ("strndup", API_COPY_TEXT, 0, 0, 0),
  MI_PAIR ("realpath", API_COPY_TEXT, 2, 0, 0),
  { "mi_new", API_ALLOCATE, .size = 1 },
  { "mi_new_aligned", API_ALLOCATE, .size = 1 },
  { "mi_new_nothrow", API_ALLOCATE, .size = 1 },
  { "mi_new_aligned_nothrow", API_ALLOCATE, .size = 1 },
  { "mi_valloc", API_ALLOCATE, .size = 1 },
  { "mi_pvalloc", API_ALLOCATE, .size = 1 },
  { "mi_memalign", API_ALLOCATE, .size = 2 },
  { "mi_aligned_alloc", API_ALLOCATE, .size = 2 },
  { "mi_heap_alloc_new", API_ALLOCATE, .size = 2 },
  { "mi_new_n", API_ALLOCATE, .size = 2, .count = 1 },
  { "mi_heap_alloc_new_n", API_ALLOCATE, .size = 3, .count = 2 },
  { "mi_posix_memalign", API_ALLOCATE_INTO, .block = 1, .size = 3 },
  { "mi_expand", API_RESIZE, .block = 1, .size = 2 },
  { "mi__expand", API_RESIZE, .block = 1, .size = 2 },
  { "mi_new_realloc", API_RESIZE, .block = 1, .size = 2 },
  { "mi_new_reallocn", API_RESIZE, .block = 1, .size = 3, .count = 2 },
  { "mi_reallocarray", API_RESIZE, .block = 1, .size = 3, .count = 2 },
  { "mi_aligned_recalloc", API_RESIZE, .block = 1, .size = 3, .count = 2 },
  { "mi_aligned_offset_recalloc", API_RESIZE, .block = 1, .size = 3, .count = 2 },
  { "mi_reallocarr", API_RESIZE_INTO, .block = 1, .size = 3, .count = 2 },

  FOR_EACH_OPERATOR_NEW (NEW){ NULL },
};
