#include "lib/ingest/segment-ring.h"

enum
{
  N_SEGMENTS = 4, /* this many unpacked segments are as large as the ring */
  /* Each segment repeats the names that it needs, so a smaller one would hold little else. */
  SMALL_SEGMENT_BYTES = 1 << 20,
  MAX_SEGMENT_BYTES = 64 << 20,
  MIN_KEPT = 2,
};

struct SegmentRing
{
  size_t max_bytes;
  size_t n_bytes;
  GQueue segments; /* of GBytes, oldest first */
  bool has_wrapped;
};

SegmentRing *
segment_ring_new (size_t size_bytes)
{
  SegmentRing *self = g_new0 (SegmentRing, 1);

  self->max_bytes = size_bytes;
  return self;
}

void
segment_ring_free (SegmentRing *self)
{
  if (self == NULL)
    return;
  g_queue_clear_full (&self->segments, (GDestroyNotify) g_bytes_unref);
  g_free (self);
}

size_t
segment_ring_get_segment_bytes (const SegmentRing *self)
{
  return CLAMP (self->max_bytes / N_SEGMENTS, MIN (2 * self->max_bytes, SMALL_SEGMENT_BYTES),
                MAX_SEGMENT_BYTES);
}

/* Returns a copy of the bytes, since a GByteArray allocates up to twice its length. */
static GBytes *
pack (Recording *segment)
{
  g_autoptr (GByteArray) bytes = g_byte_array_new ();
  g_autoptr (Output) output = output_new_for_bytes (bytes);

  format_write (&format_stashprof, segment, NULL, output, NULL);
  output_finish (output, NULL);
  return g_bytes_new (bytes->data, bytes->len);
}

void
segment_ring_add (SegmentRing *self, Recording *segment)
{
  g_autofree char *size = kind_describe_weight (&(KindInfo){ .unit = UNIT_BYTES }, self->max_bytes);
  GBytes *packed;

  recording_add_fact (segment, FACT_RING, size);
  packed = pack (segment);
  g_queue_push_tail (&self->segments, packed);
  self->n_bytes += g_bytes_get_size (packed);
  while (self->n_bytes > self->max_bytes && self->segments.length > MIN_KEPT)
    {
      g_autoptr (GBytes) oldest = g_queue_pop_head (&self->segments);

      self->n_bytes -= g_bytes_get_size (oldest);
      self->has_wrapped = true;
    }
}

bool
segment_ring_has_wrapped (const SegmentRing *self)
{
  return self->has_wrapped;
}

static bool
unpack (const SegmentRing *self, Recording *recording, GError **error)
{
  g_autoptr (GByteArray) bytes = g_byte_array_new ();
  g_autoptr (Input) input = NULL;

  for (const GList *link = self->segments.head; link != NULL; link = link->next)
    g_byte_array_append (bytes, g_bytes_get_data (link->data, NULL), (guint) g_bytes_get_size (link->data));
  input = input_new_for_bytes (bytes->data, bytes->len);
  return format_stashprof.read (&(ReadJob){ .input = input, .recording = recording }, error);
}

bool
segment_ring_write (const SegmentRing *self, const Format *format, Output *output, GError **error)
{
  g_autoptr (Recording) recording = NULL;

  if (format == &format_stashprof)
    {
      for (const GList *link = self->segments.head; link != NULL; link = link->next)
        output_write (output, g_bytes_get_data (link->data, NULL), g_bytes_get_size (link->data));
      return true;
    }
  recording = recording_new ();
  return unpack (self, recording, error) && format_write (format, recording, NULL, output, error);
}
