/* SPDX-License-Identifier: GPL-2.0-only */
#include "bpf/targets-mappings.h"

#include "bpf/io-names.h"
#include "bpf/targets.h"

enum
{
  /* The amount of code shows most changes at once. The others, such as a library that takes the place of
   * one of its size, show when the mappings are listed again after 2^27 ns. */
  RELIST_BITS = 27,
};

struct mm_struct___listed
{
  unsigned long exec_vm;
  struct
  {
    void *vdso;
  } context;
} KERNEL_TYPE;

struct vm_area_struct___listed
{
  unsigned long vm_end;
} KERNEL_TYPE;

struct inode___listed
{
  struct super_block___listed *i_sb;
} KERNEL_TYPE;

struct super_block___listed
{
  uint32_t s_dev;
} KERNEL_TYPE;

/* It borrows the part of a scratch that the user stack has yet to fill. */
typedef struct
{
  RecordHeader header;
  TrackedMap map;
  uint8_t name_bytes[IO_MAX_NAME_BYTES];
  uint64_t address; /* the next to look at */
  uint64_t version;
  TreeSearch search;
  IoThread namer;
} Listing;

_Static_assert(MAP_RECORD_AT + sizeof (Listing) <= MAX_RECORD_BYTES, "a listing fits in a scratch");
_Static_assert(offsetof (Listing, address) <= MAP_RECORD_SIZE_MASK, "the mask keeps every size");

static __always_inline Listing *
get_listing (Scratch *scratch)
{
  return (Listing *) (scratch->bytes + MAP_RECORD_AT);
}

static __always_inline const struct mm_struct___listed *
get_memory (void)
{
  return (const void *) bpf_get_current_task_btf ()->mm;
}

static __always_inline uint64_t *
get_listed_version (void)
{
  return &shared.listed_versions[(uint32_t) bpf_get_current_task_btf ()->tgid % N_LISTED_VERSIONS];
}

VERIFIED_ONCE int
listing_begin (Scratch *scratch)
{
  const struct task_struct *task = bpf_get_current_task_btf ();

  if (scratch == NULL || !is_untracked (task) || task->mm == NULL)
    return false;

  Listing *self = get_listing (scratch);
  const uint64_t program =
      hash_add (hash_add (task->group_leader->start_time, task->tgid), task->self_exec_id);

  self->version = hash_add (hash_add (program, get_memory ()->exec_vm), bpf_ktime_get_ns () >> RELIST_BITS);
  self->address = 0;
  return self->version != *get_listed_version ();
}

static __always_inline int
write_record (Listing *self, const struct vm_area_struct *area)
{
  const struct file *file = BPF_CORE_READ (area, vm_file);
  TrackedMap *map = &self->map;

  *map = (TrackedMap){ .start = BPF_CORE_READ (area, vm_start),
                       .end = BPF_CORE_READ ((const struct vm_area_struct___listed *) area, vm_end) };
  map->is_vdso = map->start == (uint64_t) get_memory ()->context.vdso;
  self->namer.n_name_bytes = 0;
  if (file != NULL)
    {
      const struct inode *inode = BPF_CORE_READ (file, f_inode);

      map->offset = BPF_CORE_READ (area, vm_pgoff) * shared.page_bytes;
      map->inode = BPF_CORE_READ (inode, i_ino);
      map->device = BPF_CORE_READ ((const struct inode___listed *) inode, i_sb, s_dev);
      map->name.type = io_name_mapped_file (&self->namer, (uint64_t) file);
    }

  uint64_t size = self->namer.n_name_bytes;

  barrier_var (size);
  if (size <= sizeof self->name_bytes &&
      bpf_probe_read_kernel (self->name_bytes, size, self->namer.name_bytes) == 0)
    map->name.size = size;
  else
    map->name.type = IO_NAME_UNKNOWN;
  self->header =
      (RecordHeader){ .role = TRACKED_MAP, .payload_bytes = (sizeof *map + map->name.size + 7) & ~7U };
  return (int) sizeof self->header + self->header.payload_bytes;
}

/* Where the tree is changing, this goes on with the rest, and the next stack lists it all again. */
VERIFIED_ONCE int
listing_step (Scratch *scratch)
{
  if (scratch == NULL)
    return LISTING_ENDED;

  Listing *self = get_listing (scratch);

  if (!mapping_search (&self->search, self->address))
    self->version = self->search.area = 0;
  if (self->search.last == UINT64_MAX)
    {
      *get_listed_version () = self->version;
      return LISTING_ENDED;
    }
  self->address = self->search.last + 1;

  const struct vm_area_struct *area = (const void *) self->search.area;

  return area != NULL && (BPF_CORE_READ (area, vm_flags) & VM_EXEC) != 0 ? write_record (self, area) : 0;
}
