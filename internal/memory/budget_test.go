package memory

import "testing"

func TestSharesStayWithinTheBudget(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "off") // so that the test's own collector is left alone
	t.Setenv("GOGC", "100")
	for _, budget := range []int{least, 256 << 20, 1 << 40} {
		for _, jobs := range []int{1, 2, 100} {
			share, err := Divide(budget, jobs)
			if err != nil || share.QueueBytes <= 0 || share.BatchBytes > maxBatchBytes || jobs*(share.BatchBytes+share.QueueBytes) > budget/2 {
				t.Errorf("%d bytes for %d jobs gave %+v, %v", budget, jobs, share, err)
			}
		}
	}
	if _, err := Divide(least-1, 1); err == nil {
		t.Error("accepted too small a budget")
	}
}
