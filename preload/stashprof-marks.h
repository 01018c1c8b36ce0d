/* Marks and counters for Stashprof's timeline, for C and C++ on Linux. There is nothing to link.
 *
 *   stashprof_mark ("net", "connected", host);
 *
 *   int64_t begin = stashprof_mark_begin ();
 *   draw ();
 *   stashprof_mark_end (begin, "ui", "frame", NULL);
 *
 *   stashprof_counter ("jobs", "queued", n_jobs);
 *
 * Each costs one branch unless `stashprof-cli record` or the window launched the program. Any thread or
 * signal handler may call them: they never allocate, lock or wait, and leave errno alone. Text is copied
 * and may be NULL. Groups and names are cut at 255 bytes, and messages at 1023.
 *
 * Names that end in an underscore are private. They define version 1 of the buffer that the recorder
 * shares with the program. Built programs contain them, so they never change: another layout gets another
 * number in the variable's name, and recorders go on offering this one. */
#ifndef STASHPROF_MARKS_H
#define STASHPROF_MARKS_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

#define STASHPROF_MARKS_VERSION 1

/* clang-format would indent everything inside extern "C". */
/* clang-format off */
#ifdef __cplusplus
extern "C"
{
#endif

/* Whether marks are being taken now. Ask before working out a message that is costly. */
static inline int stashprof_is_recording (void);

/* An instant. */
static inline void stashprof_mark (const char *group, const char *name, const char *message);

/* A stretch of time, which may end on another thread. `begin` is nanoseconds of CLOCK_MONOTONIC, or 0 if
 * nobody was recording, and the mark is then left out. */
static inline int64_t stashprof_mark_begin (void);
static inline void stashprof_mark_end (int64_t begin, const char *group, const char *name, const char *message);

/* The present value of one of this process's counters. */
static inline void stashprof_counter (const char *group, const char *name, double value);

/* The buffer is a System V shared memory segment. The variable holds its id, a colon and its cookie. */
#define STASHPROF_VARIABLE_ "STASHPROF_BUFFER_1"

enum
{
  STASHPROF_SLOT_BYTES_ = 32,
  STASHPROF_N_SLOTS_ = 1 << 18,
  STASHPROF_MAX_RECORD_SLOTS_ = 64,
  STASHPROF_N_BUCKETS_ = 1 << 14,
  STASHPROF_STRING_BYTES_ = 1 << 19,
  STASHPROF_MAX_PROBES_ = 16,
  STASHPROF_MAX_NAME_BYTES_ = 255,
  STASHPROF_MAX_MESSAGE_BYTES_ = 1023,

  STASHPROF_WANTS_MARKS_ = 1 << 0,
  STASHPROF_WANTS_COUNTERS_ = 1 << 1,

  STASHPROF_RECORD_PADDING_ = 0,
  STASHPROF_RECORD_MARK_ = 1,
  STASHPROF_RECORD_COUNTER_ = 2
};

/* A ring of slots with many writers and one reader. A writer claims slots by advancing `head`, fills them,
 * and stamps the first. The reader never waits: it sets `is_held` for a slot with no stamp and returns to it
 * later, and other writers skip that slot meanwhile. So a writer may be interrupted, stopped or killed at any
 * point. The layout is the same for 32-bit and 64-bit programs. */
typedef struct __attribute__ ((aligned (64)))
{
  uint64_t cookie;
  uint64_t tail;   /* the reader has passed all positions below it */
  uint32_t wanted; /* STASHPROF_WANTS_ bits */
  uint32_t time_namespace; /* the reader's inode; times in records are of its CLOCK_MONOTONIC */
  int64_t time_offset_ns;  /* of that namespace */
  uint32_t unused_by_reader[8];

  uint64_t head;
  uint32_t n_dropped;
  uint32_t n_string_bytes;
  uint32_t unused_by_writers[12];

  uint32_t for_preload[16];
  uint32_t buckets[STASHPROF_N_BUCKETS_]; /* string ids, by hash */
  char strings[STASHPROF_STRING_BYTES_];  /* an id is an offset plus one */
  uint8_t is_held[STASHPROF_N_SLOTS_];
  uint32_t slots[STASHPROF_N_SLOTS_][STASHPROF_SLOT_BYTES_ / 4];
} StashprofBuffer_;

typedef struct
{
  uint32_t stamp;
  uint8_t type;
  uint8_t n_slots;
  uint16_t spare; /* for the type to use */
} StashprofRecord_;

/* In `text`, each ended by a NUL: the group and the name if their ids are 0, then the message. */
typedef struct
{
  StashprofRecord_ record;
  int32_t pid;
  int32_t tid;
  uint32_t group;
  uint32_t name;
  int64_t time_ns; /* of a mark's end */
  union
  {
    int64_t duration_ns;
    double value;
  } as;
  char text[2 * (STASHPROF_MAX_NAME_BYTES_ + 1) + STASHPROF_MAX_MESSAGE_BYTES_ + 1 + 24];
} StashprofMarkRecord_;

/* The C library's, declared here since strict ISO modes hide them. */
extern long stashprof_syscall_ (long number, ...) __asm__ ("syscall");
extern int stashprof_clock_gettime_ (int clock, long *seconds_and_ns) __asm__ ("clock_gettime");
extern char *stashprof_getenv_ (const char *name) __asm__ ("secure_getenv");
extern void *stashprof_shmat_ (int id, const void *address, int flags) __asm__ ("shmat");
extern int stashprof_shmdt_ (const void *address) __asm__ ("shmdt");

/* One for each executable or library. */
extern StashprofBuffer_ *stashprof_buffer_1_;
__attribute__ ((weak, visibility ("hidden"))) StashprofBuffer_ *stashprof_buffer_1_;
extern int64_t stashprof_time_shift_1_; /* from this process's clock to the reader's */
__attribute__ ((weak, visibility ("hidden"))) int64_t stashprof_time_shift_1_;

static inline uint64_t
stashprof_parse_number_ (const char **text)
{
  uint64_t number = 0;

  for (; **text >= '0' && **text <= '9'; ++*text)
    number = number * 10 + (uint64_t) (**text - '0');
  return number;
}

/* Opens no file unless this process is in another time namespace than the reader. */
static inline int64_t
stashprof_find_time_shift_ (const StashprofBuffer_ *buffer)
{
  const long here = -100; /* AT_FDCWD */
  char text[64] = "";
  const char *at = text + sizeof "time:";
  int64_t seconds;
  long fd;

  if (stashprof_syscall_ (SYS_readlinkat, here, "/proc/self/ns/time", text, sizeof text - 1) <= 0 ||
      stashprof_parse_number_ (&at) == buffer->time_namespace)
    return 0;
  fd = stashprof_syscall_ (SYS_openat, here, "/proc/self/timens_offsets", 0L);
  if (fd < 0)
    return 0;
  stashprof_syscall_ (SYS_read, fd, text, sizeof text - 1);
  stashprof_syscall_ (SYS_close, fd);

  /* "monotonic SECONDS NANOSECONDS" */
  for (at = text; *at != ' ' && *at != '\0';)
    at++;
  while (*at == ' ')
    at++;
  seconds = *at == '-' ? -1 : 1;
  at += *at == '-';
  seconds *= (int64_t) stashprof_parse_number_ (&at);
  while (*at == ' ')
    at++;
  return buffer->time_offset_ns - seconds * 1000000000 - (int64_t) stashprof_parse_number_ (&at);
}

/* Returns the segment's id, or -1. The cookie guards against a stale variable naming an unrelated segment. */
static inline int
stashprof_attach_ (StashprofBuffer_ **buffer)
{
  const char *text = stashprof_getenv_ (STASHPROF_VARIABLE_);
  const int saved_errno = errno;
  int id = text ? (int) stashprof_parse_number_ (&text) : -1;
  void *memory;

  if (!text || *text++ != ':')
    return -1;
  memory = stashprof_shmat_ (id, NULL, 0);
  if ((intptr_t) memory == -1)
    id = -1;
  else if (((StashprofBuffer_ *) memory)->cookie == stashprof_parse_number_ (&text))
    {
      stashprof_time_shift_1_ = stashprof_find_time_shift_ ((StashprofBuffer_ *) memory);
      *buffer = (StashprofBuffer_ *) memory;
    }
  else
    {
      stashprof_shmdt_ (memory);
      id = -1;
    }
  errno = saved_errno;
  return id;
}

/* Runs early, before the program can clear its environment or drop privileges. */
#ifndef STASHPROF_LAYOUT_ONLY_
__attribute__ ((constructor (101))) static void
stashprof_start_ (void)
{
  if (!stashprof_buffer_1_)
    stashprof_attach_ (&stashprof_buffer_1_);
}
#endif

static inline int
stashprof_wants_ (uint32_t kinds)
{
  return __builtin_expect (stashprof_buffer_1_ != NULL, 0) &&
         (__atomic_load_n (&stashprof_buffer_1_->wanted, __ATOMIC_RELAXED) & kinds) != 0;
}

static inline int64_t
stashprof_now_ns_ (void)
{
  long now[2] = { 0, 0 };

  stashprof_clock_gettime_ (1 /* CLOCK_MONOTONIC */, now);
  return (int64_t) now[0] * 1000000000 + now[1];
}

/* Scrambled, so that data left by an older record is not mistaken for a stamp. */
static inline uint32_t
stashprof_stamp_ (uint64_t position)
{
  return (uint32_t) position ^ 0xb5e7c39aU;
}

static inline void
stashprof_fill_ (StashprofBuffer_ *buffer, uint64_t position, const void *record, uint32_t n_slots)
{
  uint32_t *first = buffer->slots[position % STASHPROF_N_SLOTS_];
  uint32_t i;

  __builtin_memcpy (first + 1, (const char *) record + 4, STASHPROF_SLOT_BYTES_ - 4);
  for (i = 1; i < n_slots; i++)
    __builtin_memcpy (buffer->slots[(position + i) % STASHPROF_N_SLOTS_],
                      (const char *) record + i * STASHPROF_SLOT_BYTES_, STASHPROF_SLOT_BYTES_);
  __atomic_store_n (first, stashprof_stamp_ (position), __ATOMIC_RELEASE);
}

/* Writes a record of whole slots, unless more than `max_used` slots would then be waiting. */
static inline __attribute__ ((always_inline)) int
stashprof_put_ (StashprofBuffer_ *buffer, const void *record, uint32_t n_slots, uint32_t max_used)
{
  static const StashprofRecord_ padding[4] = { { 0, STASHPROF_RECORD_PADDING_, 1, 0 } };

  for (;;)
    {
      const uint64_t tail = __atomic_load_n (&buffer->tail, __ATOMIC_ACQUIRE);
      uint64_t head = __atomic_load_n (&buffer->head, __ATOMIC_ACQUIRE);
      uint64_t held = 0;
      uint32_t i;

      if (head - tail > max_used - n_slots)
        {
          if (tail == __atomic_load_n (&buffer->tail, __ATOMIC_ACQUIRE))
            return 0;
          continue;
        }

      /* Read `is_held` before claiming the slots, while the reader cannot reach them and change it. */
      for (i = 0; i < n_slots; i++)
        if (__atomic_load_n (&buffer->is_held[(head + i) % STASHPROF_N_SLOTS_], __ATOMIC_RELAXED))
          held |= (uint64_t) 1 << i;
      if (!__atomic_compare_exchange_n (&buffer->head, &head, head + n_slots, 0, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
        continue;
      if (__builtin_expect (held == 0, 1))
        {
          stashprof_fill_ (buffer, head, record, n_slots);
          return 1;
        }
      for (i = 0; i < n_slots; i++)
        if (!(held >> i & 1))
          stashprof_fill_ (buffer, head + i, padding, 1);
    }
}

static inline uint32_t
stashprof_measure_ (const char *text, uint32_t max_bytes)
{
  uint32_t length = 0;

  while (text && length < max_bytes && text[length] != '\0')
    length++;
  return length;
}

/* The id of some text in the string table, or 0 if the table is full. */
static inline uint32_t
stashprof_intern_ (StashprofBuffer_ *buffer, const char *text, uint32_t length)
{
  const uint32_t last_offset = STASHPROF_STRING_BYTES_ - length - 1;
  uint32_t hash = 2166136261U;
  uint32_t i;

  for (i = 0; i < length; i++)
    hash = (hash ^ (uint8_t) text[i]) * 16777619U;
  for (i = 0; i < STASHPROF_MAX_PROBES_; i++)
    {
      uint32_t *bucket = &buffer->buckets[(hash + i) % STASHPROF_N_BUCKETS_];
      uint32_t offset = __atomic_load_n (bucket, __ATOMIC_ACQUIRE) - 1;

      if (offset <= last_offset && buffer->strings[offset + length] == '\0' &&
          __builtin_memcmp (buffer->strings + offset, text, length) == 0)
        return offset + 1;
      if (offset != ~(uint32_t) 0)
        continue;

      if (__atomic_load_n (&buffer->n_string_bytes, __ATOMIC_RELAXED) > last_offset)
        break;
      offset = __atomic_fetch_add (&buffer->n_string_bytes, length + 1, __ATOMIC_RELAXED);
      if (offset > last_offset)
        break;
      __builtin_memcpy (buffer->strings + offset, text, length);
      __atomic_store_n (bucket, offset + 1, __ATOMIC_RELEASE);
      return offset + 1;
    }
  return 0;
}

/* Copies text and a NUL to `*end`, and moves that past them. */
static inline void
stashprof_append_ (char **end, const char *text, uint32_t max_bytes)
{
  const uint32_t length = stashprof_measure_ (text, max_bytes);

  __builtin_memcpy (*end, text ? text : "", length);
  (*end)[length] = '\0';
  *end += length + 1;
}

/* The id of the text; or 0, and the text is appended. */
static inline uint32_t
stashprof_name_ (StashprofBuffer_ *buffer, char **end, const char *text, uint32_t max_bytes)
{
  const uint32_t id = stashprof_intern_ (buffer, text ? text : "", stashprof_measure_ (text, max_bytes));

  if (id == 0)
    stashprof_append_ (end, text, max_bytes);
  return id;
}

/* Completes the header of a record that ends at `end`, clears the rest of its last slot, and returns
 * the number of slots. */
static inline uint32_t
stashprof_seal_ (StashprofRecord_ *record, uint8_t type, char *end)
{
  const size_t size = (size_t) (end - (char *) record);

  __builtin_memset (end, 0, -size % STASHPROF_SLOT_BYTES_);
  record->type = type;
  record->n_slots = (uint8_t) ((size + STASHPROF_SLOT_BYTES_ - 1) / STASHPROF_SLOT_BYTES_);
  return record->n_slots;
}

/* `begin` is 0 for an instant; `value` is NULL for a mark. */
static __attribute__ ((noinline, unused)) void
stashprof_write_ (int64_t begin, const char *group, const char *name, const char *message, const double *value)
{
  StashprofBuffer_ *buffer = stashprof_buffer_1_;
  StashprofMarkRecord_ mark;
  char *end = mark.text;
  uint32_t n_slots;

  mark.time_ns = stashprof_now_ns_ ();
  mark.as.duration_ns = begin != 0 ? mark.time_ns - begin : 0;
  mark.time_ns += stashprof_time_shift_1_;
  if (value)
    mark.as.value = *value;
  mark.record.spare = 0;
  mark.pid = (int32_t) stashprof_syscall_ (SYS_getpid);
  mark.tid = (int32_t) stashprof_syscall_ (SYS_gettid);
  mark.group = stashprof_name_ (buffer, &end, group, STASHPROF_MAX_NAME_BYTES_);
  mark.name = stashprof_name_ (buffer, &end, name, STASHPROF_MAX_NAME_BYTES_);
  stashprof_append_ (&end, message, STASHPROF_MAX_MESSAGE_BYTES_);
  n_slots = stashprof_seal_ (&mark.record, value ? STASHPROF_RECORD_COUNTER_ : STASHPROF_RECORD_MARK_, end);
  if (!stashprof_put_ (buffer, &mark, n_slots, STASHPROF_N_SLOTS_))
    __atomic_fetch_add (&buffer->n_dropped, 1, __ATOMIC_RELAXED);
}

static inline int
stashprof_is_recording (void)
{
  return stashprof_wants_ (STASHPROF_WANTS_MARKS_);
}

static inline void
stashprof_mark (const char *group, const char *name, const char *message)
{
  if (stashprof_is_recording ())
    stashprof_write_ (0, group, name, message, NULL);
}

static inline int64_t
stashprof_mark_begin (void)
{
  return stashprof_is_recording () ? stashprof_now_ns_ () : 0;
}

static inline void
stashprof_mark_end (int64_t begin, const char *group, const char *name, const char *message)
{
  if (begin != 0 && stashprof_is_recording ())
    stashprof_write_ (begin, group, name, message, NULL);
}

static inline void
stashprof_counter (const char *group, const char *name, double value)
{
  if (stashprof_wants_ (STASHPROF_WANTS_COUNTERS_))
    {
      const double copy = value;

      stashprof_write_ (0, group, name, NULL, &copy);
    }
}

#ifdef __cplusplus
}

/* Marks the time from here to the end of the block. The text must last as long. */
class StashprofScope
{
public:
  StashprofScope (const char *group, const char *name, const char *message = NULL)
      : group_ (group), name_ (name), message_ (message), begin_ (stashprof_mark_begin ())
  {
  }

  ~StashprofScope ()
  {
    stashprof_mark_end (begin_, group_, name_, message_);
  }

private:
  StashprofScope (const StashprofScope &);
  StashprofScope &operator= (const StashprofScope &);

  const char *group_;
  const char *name_;
  const char *message_;
  int64_t begin_;
};
#endif

/* clang-format on */

#endif
