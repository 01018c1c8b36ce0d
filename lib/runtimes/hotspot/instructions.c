#include "lib/runtimes/hotspot/instructions.h"

#include "lib/unwind/x86-64.h"

/* Two arguments: some bytes, and how many they are. */
#define CODE(text) (text), sizeof (text) - 1

#define PUSH_RBP "\x55"
#define POP_RBP "\x5d"
#define RET "\xc3"
#define LEAVE "\xc9"
#define MOV_RBP_RSP "\x48\x8b\xec"
#define ENTER PUSH_RBP MOV_RBP_RSP
#define ADD_RSP_BYTE "\x48\x83\xc4"
#define SUB_RSP_BYTE "\x48\x83\xec"
#define SUB_RSP_LONG "\x48\x81\xec"
#define HIGH_BASE "\x41" /* a prefix for r8 to r15 */
#define PUSH_RAX "\x50"
#define POP_RAX_LEA_R14 "\x58\x4c\x8d\x74\xcc\xf8"
#define RETHROW "\x48\x8b\xd8\x5a\x58\xff\xe3" /* mov rbx, rax; pop rdx; pop rax; jmp rbx */

enum
{
  REGISTER_RDI = 5,
  REGISTER_R11 = 11,
  REGISTER_R13 = 13,
  N_BASE_REGISTERS = 8,
  TEST_OPCODE = 0x85,

  MAX_PROLOGUE_BYTES = 96,
  MAX_POLL_INSTRUCTIONS = 3,
  MAX_CLOSING_BYTES = 12,
  MAX_POP_DISTANCE = 10,  /* from `leave` */
  MAX_JUMP_DISTANCE = 32, /* from the pop */
  MAX_REALIGNING_BYTES = 16,
};

/* What may stand between the end of a frame and `ret`: polls for safepoints and pending exceptions. */
static const struct
{
  const char *start;
  size_t start_size;
  size_t size;
} polls[] = {
  { CODE ("\x49\x3b\x67"), 4 },     /* cmp rsp, [r15 + byte] */
  { CODE ("\x49\x3b\xa7"), 7 },     /* cmp rsp, [r15 + long] */
  { CODE ("\x4d\x8b\x57"), 4 },     /* mov r10, [r15 + byte] */
  { CODE ("\x4d\x8b\x97"), 7 },     /* mov r10, [r15 + long] */
  { CODE ("\x41\x85\x02"), 3 },     /* test [r10], eax */
  { CODE ("\x49\x83\x7f\x08"), 5 }, /* cmp [r15 + 8], byte */
  { CODE ("\x49\x81\x7f\x08"), 8 }, /* cmp [r15 + 8], long */
  { CODE ("\x0f\x87"), 6 },         /* ja */
  { CODE ("\x0f\x85"), 6 },         /* jne */
  { CODE ("\xc5\xf8\x77"), 3 },     /* vzeroupper */
};

/* After `leave`, the interpreter pops the return address, restores the stack pointer, and jumps. Newer
 * versions update the thread's state on the way. */
typedef struct
{
  const char *restore;
  size_t restore_size;
  const char *jump;
  size_t jump_size;
  int return_register;
  int sp_register;
} Exit;

static const Exit exits[] = {
  { CODE ("\x41\x5d\x48\x8b\xe3"), CODE ("\x41\xff\xe5"), REGISTER_R13, REGISTER_RBX },
  { CODE ("\x5f\x49\x8b\xe3"), CODE ("\xff\xe7"), REGISTER_RDI, REGISTER_R11 }, /* from a native method */
};

static bool
is_returning (const Blob *blob, uint64_t pc)
{
  for (size_t n = 0; n < MAX_POLL_INSTRUCTIONS; n++)
    for (size_t i = 0; i < G_N_ELEMENTS (polls); i++)
      if (blob_has_code (blob, pc, polls[i].start, polls[i].start_size))
        pc += polls[i].size;
  return blob_has_code (blob, pc, CODE (RET));
}

/* Finds `sub rsp, amount` in a prologue, and gives the address after it in `end`. 0 if it is not there. */
static uint64_t
find_subtraction (const Blob *blob, uint64_t entry, uint32_t amount, uint64_t *end)
{
  const uint32_t operand = GUINT32_TO_LE (amount);
  uint8_t wide[sizeof SUB_RSP_LONG - 1 + sizeof operand];
  uint8_t narrow[sizeof SUB_RSP_BYTE];

  memcpy (mempcpy (wide, CODE (SUB_RSP_LONG)), &operand, sizeof operand);
  memcpy (mempcpy (narrow, CODE (SUB_RSP_BYTE)), &operand, 1);

  uint64_t start = blob_find_code (blob, entry, entry + MAX_PROLOGUE_BYTES, wide, sizeof wide);

  *end = start + sizeof wide;
  if (start == 0 && amount <= INT8_MAX)
    {
      start = blob_find_code (blob, entry, entry + MAX_PROLOGUE_BYTES, narrow, sizeof narrow);
      *end = start + sizeof narrow;
    }
  return start;
}

/* A prologue pushes rbp and then makes room, or it makes room and then stores rbp. */
static bool
find_prologue_shape (const Blob *blob, uint64_t entry, uint64_t pc, FrameShape *shape)
{
  const uint32_t whole = blob->frame_bytes - WORD_BYTES;
  uint64_t end;
  uint64_t start = find_subtraction (blob, entry, whole, &end);

  if (start != 0)
    {
      *shape = (FrameShape){ .return_offset = pc > start ? whole : 0 };
      return pc <= end;
    }
  start = find_subtraction (blob, entry, whole - WORD_BYTES, &end);

  const size_t n_enter_bytes = sizeof ENTER - 1;
  const uint64_t push =
      start - (blob_has_code (blob, start - n_enter_bytes, CODE (ENTER)) ? n_enter_bytes : 1);

  *shape = start != 0 && pc > push ? (FrameShape){ WORD_BYTES, true, false } : (FrameShape){ 0 };
  return pc <= MAX (start, entry);
}

FrameShape
jvm_find_frame_shape (const Blob *blob, uint64_t pc)
{
  const uint64_t entry = blob->type == BLOB_METHOD ? blob->entry : blob->code_start;
  const uint64_t addition = pc - (sizeof ADD_RSP_BYTE - 1) - 2;
  FrameShape shape = { 0 };

  if (blob->frame_bytes < FRAME_RECORD_WORDS * WORD_BYTES || (pc < entry && !blob->is_osr) ||
      is_returning (blob, pc) ||
      (blob_has_code (blob, pc - 1, CODE (POP_RBP)) && blob_has_code (blob, addition, CODE (ADD_RSP_BYTE))))
    return shape;
  if (blob_has_code (blob, pc, CODE (POP_RBP)))
    return (FrameShape){ WORD_BYTES, true, false };
  if (pc - entry < MAX_PROLOGUE_BYTES && find_prologue_shape (blob, entry, pc, &shape))
    return shape;
  return (FrameShape){ blob->frame_bytes - WORD_BYTES, true, true };
}

bool
jvm_is_closing_loop (const Blob *blob, uint64_t poll, uint64_t pc)
{
  if (pc - poll > MAX_CLOSING_BYTES)
    return false;
  poll += blob_has_code (blob, poll, CODE (HIGH_BASE));

  /* test [register], eax */
  for (uint8_t test[] = { TEST_OPCODE, 0 }; test[1] < N_BASE_REGISTERS; test[1]++)
    if (blob_has_code (blob, poll, test, sizeof test))
      return true;
  return false;
}

bool
jvm_has_frame_pointer (const Blob *blob, uint64_t start, uint64_t pc)
{
  return blob_find_code (blob, start, pc - 1, CODE (ENTER)) != 0 && !is_returning (blob, pc) &&
         !blob_has_code (blob, pc, CODE (ENTER)) && !blob_has_code (blob, pc - 1, CODE (ENTER));
}

/* An entry pops the return address, pushes the locals, and pushes it again. Those of intrinsics such as
 * Math.sqrt() make no frame. */
static bool
find_entering (const Blob *blob, const BlobPart *entry, uint64_t pc, Transition *transition)
{
  const uint64_t pop = blob_find_code (blob, entry->start, entry->end, CODE (POP_RAX_LEA_R14));
  const uint64_t push = pop != 0 ? blob_find_code (blob, pop, entry->end, CODE (PUSH_RAX ENTER)) : 0;

  *transition =
      (Transition){ push != 0 && pc > pop ? REGISTER_RAX : JVM_ON_STACK, JVM_REGISTER_SENDER_SP, true };
  return push == 0 || pc < push + sizeof (PUSH_RAX ENTER) - 1;
}

static bool
find_leaving (const Blob *blob, uint64_t pc, Transition *transition)
{
  for (const Exit *way = exits; way < exits + G_N_ELEMENTS (exits); way++)
    {
      const uint64_t pop = blob_find_code (blob, pc - MAX_JUMP_DISTANCE, pc + MAX_POP_DISTANCE, way->restore,
                                           way->restore_size);

      if (pop != 0 && blob_find_code (blob, pop - MAX_POP_DISTANCE, pc, CODE (LEAVE)) != 0 &&
          pc <= blob_find_code (blob, pop, pop + MAX_JUMP_DISTANCE, way->jump, way->jump_size))
        {
          *transition =
              (Transition){ pc > pop ? way->return_register : JVM_ON_STACK, way->sp_register, false };
          return true;
        }
    }
  return false;
}

bool
jvm_find_rethrow (const Blob *interpreter, uint64_t pc, uint32_t *return_offset)
{
  const uint64_t rethrow = blob_find_code (interpreter, pc, pc + MAX_REALIGNING_BYTES, CODE (RETHROW));

  /* A second copy of the call pads the stack with a word. */
  *return_offset = rethrow == pc ? 0 : WORD_BYTES;
  return rethrow != 0;
}

bool
jvm_find_transition (const Blob *interpreter, uint64_t pc, bool is_exact, Transition *transition)
{
  const BlobPart *entry = blob_find_part (interpreter, pc);

  return (entry != NULL && find_entering (interpreter, entry, pc, transition)) ||
         (is_exact && find_leaving (interpreter, pc, transition));
}
