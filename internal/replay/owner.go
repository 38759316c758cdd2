package replay

import (
	"context"

	"sidereal/internal/job"
)

func (r *Replay) pause(ctx context.Context) error {
	r.Say("pausing %s for the last changes", r.Table)
	// A commit that stays unfinished is harmless later: its tokens are the old table's, and its changes below the floors.
	_, err := r.owner.Pause(ctx)
	return err
}

// handOver has the owner go on with the new table.
func (r *Replay) handOver(ctx context.Context) error {
	shadow, stillPaused := r.memo.Shadow, !r.memo.Paused
	if err := r.owner.Give(ctx, job.Wish{Action: job.Adopt, Filled: &job.Filled{
		Table: r.Table, UpTo: r.memo.UpTo, Partial: r.memo.Partial, Resume: r.memo.Paused,
		Identities: map[string]string{r.Shadows.IdentityName(r.Table): r.memo.ShadowID},
	}}); err != nil {
		return err
	}
	old, err := r.tableID(ctx, shadow)
	if err == nil {
		err = r.forget(ctx)
	}
	if err != nil {
		return err
	}
	r.Say("table %s is rebuilt", r.Table)
	if old != "" {
		r.Say("the old table is now %s; drop it once you are content", shadow)
	}
	if stillPaused {
		r.Say("it was paused before the replay, and stays so until `sidereal resume`")
	}
	if !r.owner.Runs {
		r.Say("no process runs %s now; it goes on once sidereal is started or reloaded", r.Owner.Name)
	}
	return nil
}
