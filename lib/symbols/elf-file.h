/* Reads an ELF file. Debian's libdw is not thread-safe, so each caller opens a handle of its own and keeps
 * it to one thread.
 *
 * Sections are read when first asked for, never mapped: a file that shrinks must not raise SIGBUS. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

#include "lib/symbols/binary-types.h"
#include "lib/util/cursor.h"

typedef enum
{
  DWARF_FOR_FRAMES, /* .debug_frame */
  DWARF_FOR_NAMES,  /* functions and lines */
} DwarfUse;

/* Any ELF file; NULL if it is none. The first takes `fd`, which may be -1; the second takes `bytes`. */
ElfFile *elf_file_new_for_fd (int fd);
ElfFile *elf_file_new_for_bytes (void *bytes, size_t size);
void elf_file_free (ElfFile *self);

/* Gives the descriptor back, as a handle that is kept must. What has been read stays, and no more can
 * be. False if the file was written to meanwhile: what was read is then not to be trusted. */
bool elf_file_detach (ElfFile *self);

Elf *elf_file_get_elf (const ElfFile *self);

/* Where the kernel says that it is, until it is detached; or NULL. The caller frees it. */
char *elf_file_find_path (const ElfFile *self);

/* Turns an offset in the binary into the address that its tables use. False outside its segments. */
bool elf_file_get_address (const ElfFile *self, uint64_t offset, uint64_t *address);

/* Whether any of these bytes are in an executable segment. */
bool elf_file_holds_code (const ElfFile *self, uint64_t offset, uint64_t size);

/* A debug file has no code, so the offsets in its segments mean nothing: it takes its binary's. */
void elf_file_copy_segments (ElfFile *self, const ElfFile *binary);

BuildId elf_file_read_build_id (const ElfFile *self);

/* The section of that name, if it has contents; else NULL. */
Elf_Scn *elf_file_find_section (const ElfFile *self, const char *name, GElf_Shdr *header);
bool elf_file_has_section (const ElfFile *self, const char *name);

/* Its contents, inflated; NULL if `section` is, or if it cannot be read. */
Elf_Data *elf_file_read_section (ElfFile *self, Elf_Scn *section);

/* The same in the file's byte order; empty instead of NULL. */
Cursor elf_file_read_bytes (ElfFile *self, Elf_Scn *section);

/* As opposed to a library. */
bool elf_file_is_program (ElfFile *self);

/* The bytes that its DWARF for names takes in the file. */
uint64_t elf_file_get_dwarf_size (const ElfFile *self);

/* Whether it has such DWARF, within the limit on its size. */
bool elf_file_has_dwarf (const ElfFile *self);

/* Reads only the sections that `use` needs, and hides the others from libdw for good. The caller ends
 * the result, which may be NULL, before freeing the file. */
Dwarf *elf_file_begin_dwarf (ElfFile *self, DwarfUse use);

/* For a file that libdw opens by itself: it links to no other file, and inflates within our limits. */
bool elf_file_is_safe_for_libdw (const ElfFile *self);

/* libdw reads on past a last string that has no NUL, so this puts one there. */
void elf_end_dwarf_strings (Elf *elf);

/* Its .eh_frame, or NULL. The caller ends it before freeing the file, and has kept nothing else from it. */
Dwarf_CFI *elf_file_begin_eh_frame (ElfFile *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (ElfFile, elf_file_free)
