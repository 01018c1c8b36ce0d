#include "lib/symbols/elf-strings.h"

#include "lib/symbols/binary.h"
#include "lib/util/input-limits.h"

enum
{
  MAX_HELD_BYTES = 512 << 10,
  FIRST_READ_BYTES = 256,
};

ElfStrings
elf_strings_open (ElfFile *file, const char *section_name, Binary *binary)
{
  GElf_Shdr header;

  if (elf_file_find_section (file, section_name, &header) == NULL)
    return (ElfStrings){ 0 };

  Elf_Scn *section = elf_getscn (elf_file_get_elf (file), header.sh_link);

  if (binary != NULL && gelf_getshdr (section, &header) != NULL && header.sh_type == SHT_STRTAB &&
      header.sh_size > MAX_HELD_BYTES && (header.sh_flags & SHF_COMPRESSED) == 0)
    return (ElfStrings){ .size = header.sh_size, .binary = binary, .file_offset = header.sh_offset };

  const Elf_Data *data = elf_file_read_section (file, section);
  const char *last_end = data != NULL ? memrchr (data->d_buf, '\0', data->d_size) : NULL;

  if (last_end == NULL)
    return (ElfStrings){ 0 };
  return (ElfStrings){ .bytes = data->d_buf, .size = last_end - (const char *) data->d_buf };
}

const char *
elf_strings_get (const ElfStrings *self, uint32_t offset, GString *room)
{
  if (offset >= self->size)
    return "";
  if (self->bytes != NULL)
    return self->bytes + offset;

  for (size_t wanted = FIRST_READ_BYTES;; wanted *= 4)
    {
      g_string_set_size (room, MIN (wanted, self->size - offset));
      g_string_set_size (room, binary_read (self->binary, self->file_offset + offset, room->str, room->len));
      if (strlen (room->str) < wanted || wanted >= LIMIT_NAME_BYTES)
        return room->str;
    }
}
