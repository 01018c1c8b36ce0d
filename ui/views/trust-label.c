#include "ui/views/trust-label.h"

#include "lib/analysis/quality/trust.h"
#include "ui/common/widgets.h"
#include "ui/views/refresher.h"

/* Smaller shares occur in nearly every profile, and are not reported. */
#define LEAST_PERCENT 1.0

typedef struct
{
  Profile *profile;
  char *text;
} Job;

static gpointer
prepare_job (GtkWidget *widget)
{
  Session *session = g_object_get_data (G_OBJECT (widget), "session");
  const Job job = { .profile = profile_ref (session_get_profile (session)) };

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

GtkWidget *
trust_label_new (Session *session)
{
  static const RefresherClass class = { prepare_job, job_work, show_job, job_free };
  GtkWidget *label = g_object_new (GTK_TYPE_LABEL, "visible", true, "ellipsize", PANGO_ELLIPSIZE_END,
                                   "tooltip-text", "The Summary says why, and what would help.", NULL);

  widget_set_class (label, "doubtful", true);
  g_object_set_data (G_OBJECT (label), "session", session); /* the refresher holds a reference */
  g_signal_connect_swapped (label, "destroy", G_CALLBACK (refresher_free),
                            refresher_new (label, session, &class));
  return label;
}
