package main

import (
	"fmt"
	"time"

	"sidereal/internal/progress"
)

func groupedCount(n int64) string { return progress.Grouped(n) }

func roundedSize(bytes int64) string {
	size, unit := float64(bytes), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB", "PiB"} {
		if size >= 1024 {
			size, unit = size/1024, larger
		}
	}
	if unit == "B" {
		return fmt.Sprintf("%d B", bytes)
	}
	return fmt.Sprintf("%.1f %s", size, unit)
}

// roundedAge gives the two largest units, as the command status does.
func roundedAge(age time.Duration) string {
	switch seconds := int64(max(age, 0) / time.Second); {
	case seconds < 60:
		return fmt.Sprintf("%ds", seconds)
	case seconds < 3600:
		return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
	case seconds < 86400:
		return fmt.Sprintf("%dh%02dm", seconds/3600, seconds/60%60)
	default:
		return fmt.Sprintf("%dd%02dh", seconds/86400, seconds/3600%24)
	}
}
