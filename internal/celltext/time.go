package celltext

import (
	"strconv"
	"time"
)

const (
	secondsPerDay   = 86_400
	microsPerSecond = 1_000_000
	microsPerDay    = secondsPerDay * microsPerSecond
)

func appendPair(dst []byte, n uint64) []byte { return append(dst, '0'+byte(n/10), '0'+byte(n%10)) }

func appendDate(dst []byte, unixSeconds int64) []byte {
	year, month, day := time.Unix(unixSeconds, 0).UTC().Date()
	dst = appendPair(appendPair(dst, uint64(year/100)), uint64(year%100))
	dst = appendPair(append(dst, '-'), uint64(month))
	return appendPair(append(dst, '-'), uint64(day))
}

// appendClock writes [-]HH:MM:SS.ffffff, with as many hour digits as it takes.
func appendClock(dst []byte, signedMicros int64) []byte {
	micros := uint64(signedMicros)
	if signedMicros < 0 {
		dst, micros = append(dst, '-'), -micros
	}
	seconds, fraction := micros/microsPerSecond, micros%microsPerSecond
	if hours := seconds / 3600; hours < 100 {
		dst = appendPair(dst, hours)
	} else {
		dst = strconv.AppendUint(dst, hours, 10)
	}
	dst = appendPair(append(dst, ':'), seconds/60%60)
	dst = appendPair(append(dst, ':'), seconds%60)
	return appendPair(appendPair(appendPair(append(dst, '.'), fraction/10_000), fraction/100%100), fraction%100)
}

func appendTimestamp(dst []byte, micros int64) []byte {
	days, ofDay := micros/microsPerDay, micros%microsPerDay
	if ofDay < 0 {
		days, ofDay = days-1, ofDay+microsPerDay
	}
	return appendClock(append(appendDate(dst, days*secondsPerDay), ' '), ofDay)
}
