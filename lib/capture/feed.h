/* A live input beside the engine: a profiled program's own events, another producer's stream, counters
 * that are polled. A feed never ends a recording: its trouble is a note. */
#pragma once

#include "lib/capture/source.h"

typedef struct Feed Feed;

typedef struct
{
  const SourceOptions *options; /* with a launched command's pid */
  const Source *engine;         /* or NULL */
  const char *proc_dir;         /* a copy of the recorded machine's /proc; NULL if that is this machine */
} FeedAim;

/* The threads are those of SourceClass. All but free may be NULL. */
typedef struct
{
  /* Once, before the first start. */
  void (*aim) (Feed *self, const FeedAim *aim);

  /* A feed opens stopped, and is drained between a stop and a start. */
  void (*set_sampling) (Feed *self, bool on);
  void (*get_poll_fds) (Feed *self, GArray *fds);
  void (*drain) (Feed *self);

  /* Asked after a drain where there is no engine: whether all that the recording was for has ended. */
  bool (*has_run_dry) (Feed *self);

  /* On the worker: shows it each of the engine's events. */
  void (*observe) (Feed *self, const Event *event);

  /* Emits the queued events up to a CLOCK_MONOTONIC time, and whatever has no time. The engine's maps and
   * processes then stand as they did at that time. Returns the time of the first event that is left, or
   * INT64_MAX. */
  int64_t (*dispatch) (Feed *self, int64_t until_ns, const EventSink *sink);

  /* On the worker, after the last dispatch: emits what can be known only at the end. */
  void (*finish) (Feed *self, const EventSink *sink);
  void (*free) (Feed *self);
} FeedClass;

/* The first member of each feed. */
struct Feed
{
  const FeedClass *class;
};

/* What a launched command starts with. */
typedef struct
{
  GStrv environment;
  GArray *fds; /* of int: close-on-exec descriptors that it inherits; ours are closed after the fork */
} Inheritance;

typedef struct
{
  const SourceOptions *options; /* without the pid of a command that is yet to be launched */
  char *const *command;         /* or NULL */
  Inheritance *inheritance;     /* to add to; NULL without a command */
  uid_t command_uid;            /* whom it will run as, which under sudo is not us */
  bool has_engine;              /* without one, nothing else tells of maps and processes */
} FeedSetup;

typedef struct
{
  /* The names for -e that it records in the engine's place; NULL-terminated, or NULL. */
  const char *const *kinds;

  /* Sets `*feed`, or leaves it NULL where the setup calls for none. */
  bool (*open) (const FeedSetup *setup, Feed **feed, GError **error);
} FeedType;

extern const FeedType feed_audit;
extern const FeedType feed_program;
extern const FeedType feed_streams;
extern const FeedType feed_survivors;
extern const FeedType feed_usage;

/* Those of `events` that no feed records, which may be none. The caller frees the array, not the names. */
const char **feeds_leave_to_engine (const char *const *events);

/* Every feed that the setup calls for, in an array that owns them. */
GPtrArray *feeds_open (const FeedSetup *setup, GError **error);

/* Calls FeedClass.aim of each. */
void feeds_aim (const GPtrArray *feeds, const FeedAim *aim);

/* Starts from our own environment. */
void inheritance_init (Inheritance *self);
void inheritance_clear (Inheritance *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Inheritance, inheritance_clear)
