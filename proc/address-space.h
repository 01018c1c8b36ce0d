/* The executable mappings of one process. Use it from the thread that owns the process table. */
#pragma once

#include "symbols/binary.h"

typedef struct AddressSpace AddressSpace;

/* What the address spaces of one table share. */
typedef struct
{
  BinaryStore *binaries;
  uint64_t last_layout_id;
  uint64_t n_bytes; /* of the mappings that were made or copied so far */
} SpaceContext;

/* `parent` is the space that a fork inherits, or NULL. */
AddressSpace *address_space_new (SpaceContext *context, int32_t pid, const AddressSpace *parent);
void address_space_free (AddressSpace *self);

/* Mapping what is there already changes nothing. */
void address_space_map (AddressSpace *self, const EventMap *map);
void address_space_unmap (AddressSpace *self, uint64_t start, uint64_t end);

/* The mapping that holds `address`, or NULL. Valid until the next change. */
const EventMap *address_space_find (const AddressSpace *self, uint64_t address);

/* As process_locate() and process_get_layout_id(). */
bool address_space_locate (AddressSpace *self, uint64_t address, Binary **binary, uint64_t *offset);
uint64_t address_space_get_layout_id (const AddressSpace *self);

/* As process_table_list_binaries(). */
void address_space_list_binaries (const AddressSpace *self, GHashTable *binaries);
