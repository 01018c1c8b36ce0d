#include "ui/views/trust-label.h"

#include "lib/analysis/quality/trust.h"
#include "ui/common/widgets.h"
#include "ui/views/refresher.h"

/* Nearly every profile has less than this. */
#define LEAST_PERCENT 1.0

typedef struct
{
  Profile *profile;
  char *text;
} Job;

G_DECLARE_FINAL_TYPE (TrustLabel, trust_label, STASHPROF, TRUST_LABEL, GtkLabel)

struct _TrustLabel
{
  GtkLabel parent;
  Session *session;
  Refresher *refresher;
};

G_DEFINE_TYPE (TrustLabel, trust_label, GTK_TYPE_LABEL)

static gpointer
prepare_job (GtkWidget *widget)
{
  const Job job = { .profile = profile_ref (session_get_profile (STASHPROF_TRUST_LABEL (widget)->session)) };

  return g_memdup2 (&job, sizeof job);
}

static void
job_work (gpointer data)
{
  Job *job = data;
  g_autoptr (Trust) trust = trust_new (job->profile);

  job->text = trust_describe_stacks (trust, LEAST_PERCENT);
}

static void
show_job (GtkWidget *widget, gpointer data)
{
  const Job *job = data;

  label_update (GTK_LABEL (widget), job->text);
}

static void
job_free (gpointer data)
{
  Job *job = data;

  profile_unref (job->profile);
  g_free (job->text);
  g_free (job);
}

static void
trust_label_dispose (GObject *object)
{
  TrustLabel *self = STASHPROF_TRUST_LABEL (object);

  g_clear_pointer (&self->refresher, refresher_free);
  g_clear_object (&self->session);
  G_OBJECT_CLASS (trust_label_parent_class)->dispose (object);
}

static void
trust_label_class_init (TrustLabelClass *class)
{
  G_OBJECT_CLASS (class)->dispose = trust_label_dispose;
}

static void
trust_label_init (TrustLabel *self)
{
  widget_set_class (self, "doubtful", true);
}

GtkWidget *
trust_label_new (Session *session)
{
  static const RefresherClass class = { prepare_job, job_work, show_job, job_free };
  TrustLabel *self = g_object_new (trust_label_get_type (), "visible", true, "ellipsize", PANGO_ELLIPSIZE_END,
                                   "tooltip-text", "The Summary says why, and what would help.", NULL);

  self->session = g_object_ref (session);
  self->refresher = refresher_new (GTK_WIDGET (self), session, &class);
  return GTK_WIDGET (self);
}
