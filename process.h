/* Processes, threads and their address spaces, as they are at the time of the latest event.
 * One thread owns the table. */
#pragma once

#include "lib/symbols/address-space.h"

typedef struct ProcessTable ProcessTable;

enum
{
  /* A thread is still sampled on its way out, after its exit event, so it is kept for a while. */
  MAX_ENDED_THREADS = 1024,
};

/* One program that a pid runs: an exec ends a process and starts another. */
typedef struct
{
  int32_t pid;
  int32_t parent_pid;
  int64_t start_ns; /* either may be TIME_UNKNOWN */
  int64_t end_ns;
  char *name; /* either may be NULL */
  char *command_line;
  AddressSpace *space;
  gpointer attachment; /* the table's owner's; freed with g_free() */
} Process;

typedef struct
{
  Process *process;
  int32_t tid;
  int64_t start_ns;
  int64_t end_ns;
  char *name;
  gpointer attachment;
} Thread;

/* A place in a binary. */
typedef struct
{
  Binary *binary;
  uint64_t offset;
} CodePlace;

/* Called when the name or the end of a thread or its process has changed, and before a file's thread is
 * replaced by another with its id. */
typedef void (*ThreadChangedFunc) (Thread *thread, gpointer data);

typedef struct
{
  const char *proc_dir; /* /proc or a copy of it; NULL for none */
  bool is_live;         /* `proc_dir` is the present state of the recorded machine */
  bool lacks_maps;      /* no map events come, so an unknown address is a reason to look in /proc */
} ProcessSearch;

ProcessTable *process_table_new (BinaryStore *binaries,
                                 const ProcessSearch *search,
                                 ThreadChangedFunc changed,
                                 gpointer data);
void process_table_free (ProcessTable *self);

/* Takes a map, unmap, fork, exec, rename, exit or attach event. */
void process_table_apply (ProcessTable *self, const Event *event);

/* The thread that an event is about, made if it is new. `comm` is its present name, or NULL.
 * Valid until the next call on the table. */
Thread *process_table_get_thread (ProcessTable *self, const Event *event, const char *comm);

/* Brings the process's code up to the time of a sample: takes in what it has generated, and looks in /proc
 * again if that is how maps are learnt and the stack may lie in new ones. The thread may turn out to run
 * another program by now, so this returns it anew. */
Thread *process_table_cover (ProcessTable *self, Thread *thread, const Event *event, const EventStack *stack);

/* Whether the process is `ancestor_pid` or descends from it. */
bool process_table_descends_from (ProcessTable *self, const Process *process, int32_t ancestor_pid);

/* In a live table, forgets the threads that had ended by the last sweep. One with no attachment counts as
 * ended once /proc lacks it, since its exit may have gone untold. */
void process_table_sweep (ProcessTable *self);

/* Adds the binaries that its processes have looked up to a set. */
void process_table_list_binaries (const ProcessTable *self, GHashTable *binaries);

/* An estimate of the memory that it has taken so far. */
uint64_t process_table_get_size (const ProcessTable *self);

/* The running threads that have an attachment. The caller frees the list. */
GList *process_table_list_attached (const ProcessTable *self);

void process_table_drop_attachments (ProcessTable *self);

/* Where `address` lies. False outside every mapping; the place is then in an anonymous binary, as it is for
 * JIT code: the process's own, or that of the ancestor which generated the code. */
bool process_locate (Process *self, uint64_t address, CodePlace *place);

/* A key for caches of process_locate(): never 0, never shared by two processes of a table, and
 * replaced whenever an answer may have changed. */
uint64_t process_get_layout_id (const Process *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (ProcessTable, process_table_free)
