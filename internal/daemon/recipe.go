package daemon

import (
	"reflect"

	"sidereal/internal/fault"
	"sidereal/internal/memory"
	"sidereal/internal/plan"
)

// recipe is all that one job is built from, as it was read. A job can be built from it again when the
// files have changed.
type recipe struct {
	// pipeline has one sink.
	pipeline *plan.Pipeline
	// settings is the essence of a twin of pipeline that no job touches, so that it can be compared while the job runs. It
	// is nil if the two were not equal to begin with, as when they hold functions.
	settings *plan.Pipeline
	share    memory.Share
	// previous is what the job ran by before a reload changed it. It is nil once this recipe has run.
	previous *recipe
}

// sameSettings reports whether two recipes are certain to mean the same, memory aside.
func (r recipe) sameSettings(other recipe) bool {
	return r.pipeline == other.pipeline || r.settings != nil && reflect.DeepEqual(r.settings, other.settings)
}

// readRecipes reads the config, and divides the memory among its jobs.
func (d *Daemon) readRecipes() ([]recipe, error) {
	pipelines, err := d.readPerSink()
	if err != nil {
		return nil, err
	}
	share, err := memory.Divide(d.config.Memory, len(pipelines))
	if err != nil {
		return nil, fault.Setupf("--memory: %w", err)
	}
	twins, _ := d.readPerSink() // without twins, the jobs only count as changed
	recipes := make([]recipe, len(pipelines))
	for i, pipeline := range pipelines {
		recipes[i] = recipe{pipeline: pipeline, share: share}
		if i < len(twins) && reflect.DeepEqual(pipeline, twins[i]) {
			recipes[i].settings = twins[i].Essence()
		}
	}
	d.logNotes(pipelines)
	return recipes, nil
}

// logNotes says what in the files has no effect, unless it has been said of the config that was read before.
func (d *Daemon) logNotes(pipelines []*plan.Pipeline) {
	noted := map[string]bool{}
	for _, p := range pipelines {
		for _, note := range p.Notes {
			thing := p.File + "\x00" + note.Subject + "\x00" + note.Why // wherever an edit has moved it
			if noted[thing] = true; !d.noted[thing] {
				d.config.Logger.Info(p.File + ", " + note.String())
			}
		}
	}
	d.noted = noted
}

// readPerSink returns a pipeline for each sink, so that a change to one sink leaves the other's job alone.
func (d *Daemon) readPerSink() (perSink []*plan.Pipeline, err error) {
	pipelines, err := d.config.Load()
	if err != nil {
		return nil, err
	}
	for _, pipeline := range pipelines {
		perSink = append(perSink, pipeline.PerSink()...)
	}
	return perSink, nil
}
