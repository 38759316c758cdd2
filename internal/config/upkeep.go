package config

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"sidereal/lakehouse"
)

const (
	day        = 24 * time.Hour
	longestAge = 36_500 * day
)

// readUpkeep returns the zero policy for upkeep that is switched off.
func readUpkeep(s *section) lakehouse.UpkeepPolicy {
	defaults := lakehouse.DefaultUpkeep
	size := s.get("file_size")
	policy := lakehouse.UpkeepPolicy{
		FileBytes: size.size(defaults.FileBytes),
		Snapshots: s.get("snapshots").count(defaults.Snapshots),
		History:   s.get("history").age(defaults.History),
		SafeAge:   s.get("safe_age").age(defaults.SafeAge),
		Retention: s.get("changelog_retention").age(0),
	}
	size.check(CheckFileSize(policy.FileBytes))
	if enabled := s.get("enabled").optionalBool(); enabled == nil || *enabled {
		return policy
	} else if policy.Retention > 0 {
		s.fail("`changelog_retention` is part of upkeep, which `enabled` switches off; remove one of the two")
	}
	return lakehouse.UpkeepPolicy{}
}

// CheckFileSize checks the size of the files that upkeep writes.
func CheckFileSize(bytes int) error {
	if bytes < 64<<10 || bytes > 1<<30 {
		return fmt.Errorf("%d bytes is out of range; give 64KiB to 1GiB", bytes)
	}
	return nil
}

func (v value) age(fallback time.Duration) time.Duration {
	if v.isEmpty() {
		return fallback
	}
	age, err := ParseAge(v.text(""))
	v.check(err)
	return age
}

var daysSyntax = regexp.MustCompile(`^(\d{1,5})d$`)

// ParseAge reads a duration of a second or more, which may be in days.
func ParseAge(text string) (time.Duration, error) {
	plain := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	age, err := time.ParseDuration(plain)
	if parts := daysSyntax.FindStringSubmatch(plain); parts != nil {
		days, _ := strconv.Atoi(parts[1])
		age, err = time.Duration(days)*day, nil
	}
	if err != nil || age < time.Second || age > longestAge {
		return 0, fmt.Errorf("%q is not a duration from 1s to %dd; write it as in 90m, 12h or 30d", text, longestAge/day)
	}
	return age, nil
}
