//go:build chaos

package e2e

import "testing"

func TestACopyThatIsKilledTwentyTimesEndsEqualToItsSnapshot(t *testing.T) {
	copyCrashes{kills: 20, tablets: 36, batchRows: 300}.run(t)
}
