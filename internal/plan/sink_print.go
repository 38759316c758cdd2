package plan

import (
	"context"

	"sidereal/internal/job"
	"sidereal/internal/printsink"
)

// Print is a sink that prints.
type Print struct {
	printsink.Config
	Flush job.Flush
}

var printKind = sinkKind{
	name:  "print",
	slot:  slotOf(func(p *Pipeline) **Print { return &p.Print }),
	shape: func(*job.Job) {},
	open: func(_ context.Context, p *Pipeline, j *job.Job, env Environment) error {
		config := p.Print.Config
		config.Display = env.Display
		j.Sink, j.Flush = printsink.New(config), p.Print.Flush
		return nil
	},
}
