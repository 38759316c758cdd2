package celltext

import (
	"encoding/binary"
	"strconv"
	"time"
)

const (
	secondsPerDay   = 86_400
	microsPerSecond = 1_000_000
	microsPerDay    = secondsPerDay * microsPerSecond
)

// pairs has the two digits of each number below 100, the first in the low byte.
var pairs = func() (all [100]uint16) {
	for n := range all {
		all[n] = uint16('0'+n/10) | uint16('0'+n%10)<<8
	}
	return all
}()

func pair(n uint64) uint64 { return uint64(pairs[n]) }

// appendDate takes days since 1970, of the years 0 to 9999.
func appendDate(dst []byte, days int64) []byte {
	year, month, day := time.Unix(days*secondsPerDay, 0).UTC().Date()
	dst = binary.LittleEndian.AppendUint64(dst, pair(uint64(year)/100%100)|pair(uint64(year)%100)<<16|'-'<<32|pair(uint64(month))<<40|'-'<<56)
	return binary.LittleEndian.AppendUint16(dst, pairs[day])
}

// appendClock writes [-]HH:MM:SS.ffffff, with as many hour digits as it takes.
func appendClock(dst []byte, signedMicros int64) []byte {
	micros := uint64(signedMicros)
	if signedMicros < 0 {
		dst, micros = append(dst, '-'), -micros
	}
	seconds, fraction := micros/microsPerSecond, micros%microsPerSecond
	hours := seconds / 3600
	if hours >= 100 {
		dst = strconv.AppendUint(dst, hours/100, 10)
	}
	dst = binary.LittleEndian.AppendUint64(dst, pair(hours%100)|':'<<16|pair(seconds/60%60)<<24|':'<<40|pair(seconds%60)<<48)
	dst = binary.LittleEndian.AppendUint32(append(dst, '.'), uint32(pair(fraction/10_000)|pair(fraction/100%100)<<16))
	return binary.LittleEndian.AppendUint16(dst, pairs[fraction%100])
}

func appendTimestamp(dst []byte, micros int64) []byte {
	days, ofDay := micros/microsPerDay, micros%microsPerDay
	if ofDay < 0 {
		days, ofDay = days-1, ofDay+microsPerDay
	}
	return appendClock(append(appendDate(dst, days), ' '), ofDay)
}
