package fault

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestTheOutermostMarkDecides(t *testing.T) {
	overloaded := fmt.Errorf("load: %w", Overload(io.EOF))
	if !IsPassing(overloaded) || !IsOverload(overloaded) || IsSetup(overloaded) || !errors.Is(overloaded, io.EOF) {
		t.Error("wrapping lost the mark or the cause")
	}
	if IsPassing(Final(overloaded)) || IsPassing(io.EOF) || Setup(nil) != nil {
		t.Error("a final, unmarked or nil error has the wrong kind")
	}
}
