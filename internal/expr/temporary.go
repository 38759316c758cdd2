package expr

import "sidereal/cdc"

func (c *call) temporalArithmetic(_, _ *node) *node { return c.mismatch("it takes numbers") }

func (p *compiler) toJSON(cdc.Type) conversion { return nil }
