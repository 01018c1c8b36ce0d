// Uses each way to allocate that C++ has, and those of the allocator that JEMALLOC, TCMALLOC or MIMALLOC
// names. Only the functions called keep_* leak.
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>

#if defined JEMALLOC
#include <jemalloc/jemalloc.h>
#elif defined TCMALLOC
#include <gperftools/tcmalloc.h>
#elif defined MIMALLOC
#include <mimalloc.h>
#endif

#define STEP extern "C" __attribute__ ((noinline)) void

static const std::align_val_t wide{ 256 };
static volatile size_t too_much = SIZE_MAX / 4;
void *volatile kept;

// Blocks are freed only when all are there: one that took the address of another would hide a missed free.
static void *blocks[64];

// 12,000 bytes.
STEP
use_operators ()
{
  for (int i = 0; i < 2; i++)
    {
      blocks[i] = operator new (1000);
      blocks[2 + i] = operator new[] (1000);
      blocks[4 + i] = operator new (1000, wide);
      blocks[6 + i] = operator new[] (1000, wide);
    }
  blocks[8] = operator new (1000, std::nothrow);
  blocks[9] = operator new[] (1000, std::nothrow);
  blocks[10] = operator new (1000, wide, std::nothrow);
  blocks[11] = operator new[] (1000, wide, std::nothrow);
  operator delete (blocks[0]);
  operator delete (blocks[1], 1000);
  operator delete[] (blocks[2]);
  operator delete[] (blocks[3], 1000);
  operator delete (blocks[4], wide);
  operator delete (blocks[5], 1000, wide);
  operator delete[] (blocks[6], wide);
  operator delete[] (blocks[7], 1000, wide);
  operator delete (blocks[8], std::nothrow);
  operator delete[] (blocks[9], std::nothrow);
  operator delete (blocks[10], wide, std::nothrow);
  operator delete[] (blocks[11], wide, std::nothrow);
}

STEP
use_large_block ()
{
  free (kept = malloc (100 << 20));
}

// 700 bytes, which stay where they are when there is no room to grow.
STEP
keep_after_failures ()
{
  // Built as C, mimalloc aborts instead.
#if !defined MIMALLOC && !defined NO_BAD_ALLOC
  try
    {
      kept = operator new (too_much);
    }
  catch (const std::bad_alloc &)
    {
    }
#endif
  kept = operator new (300);
  kept = malloc (400);
  kept = realloc (kept, too_much);
}

// Each use_own_api() allocates 10,000 bytes, and each keep_own() keeps 500.
#if defined JEMALLOC

STEP
use_own_api ()
{
  blocks[0] = mallocx (1000, MALLOCX_ALIGN (64));
  blocks[1] = rallocx (mallocx (1000, 0), 2000, 0);
  blocks[2] = malloc (2990);
  if (xallocx (blocks[2], 3000, 10, 0) < 3010 || xallocx (blocks[2], 1 << 20, 0, 0) >= 1 << 20)
    abort ();
  sdallocx (blocks[0], 1000, MALLOCX_ALIGN (64));
  dallocx (blocks[1], 0);
  sdallocx (blocks[2], 3010, 0);
}

STEP
keep_own ()
{
  kept = rallocx (mallocx (500, 0), too_much, 0);
}

#elif defined TCMALLOC

STEP
use_own_api ()
{
  blocks[0] = tc_malloc (1000);
  blocks[1] = tc_realloc (tc_calloc (10, 100), 2000);
  blocks[2] = tc_memalign (64, 1000);
  tc_posix_memalign (&blocks[3], 64, 1000);
  blocks[4] = tc_new (1000);
  blocks[5] = tc_newarray_aligned_nothrow (1000, wide, std::nothrow);
  blocks[6] = tc_valloc (1000);
  blocks[7] = malloc (1000);
  tc_free_sized (blocks[0], 1000);
  tc_cfree (blocks[1]);
  free (blocks[2]);
  tc_free (blocks[3]);
  tc_delete_sized (blocks[4], 1000);
  tc_deletearray_aligned (blocks[5], wide);
  tc_free (blocks[6]);
  tc_free (blocks[7]);
}

STEP
keep_own ()
{
  kept = tc_realloc (tc_malloc (500), too_much);
}

#elif defined MIMALLOC

STEP
use_own_api ()
{
  mi_heap_t *heap = mi_heap_new ();

  blocks[0] = mi_malloc_aligned_at (1000, 64, 8);
  blocks[1] = mi_recalloc (mi_zalloc_small (100), 9, 100);
  blocks[2] = mi_strdup ("123456789");
  if (mi_posix_memalign (&blocks[3], 64, 990) != 0 || mi_reallocarr (&blocks[3], 10, 200) != 0)
    abort ();
  blocks[4] = mi_new_n (10, 100);
  blocks[5] = mi_reallocf (malloc (1000), too_much);
  blocks[6] = mi_heap_recalloc_aligned_at (heap, mi_heap_mallocn (heap, 10, 10), 9, 100, 64, 0);
  for (int i = 0; i < 20; i++)
    kept = mi_heap_malloc_aligned (heap, 100, 512);
  mi_free (blocks[0]);
  mi_free_size (blocks[1], 900);
  free (blocks[2]);
  mi_free (blocks[3]);
  mi_cfree (blocks[4]);
  mi_heap_destroy (heap);
}

STEP
keep_own ()
{
  kept = mi_realloc (mi_malloc (500), too_much);
}

#endif

int
main ()
{
  keep_after_failures ();
  use_operators ();
  use_large_block ();
#if defined JEMALLOC || defined TCMALLOC || defined MIMALLOC
  keep_own ();
  use_own_api ();
#endif
}
