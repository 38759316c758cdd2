package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// ticksPerSecond is the unit of the CPU times in /proc.
const ticksPerSecond = 100

// Process is the folder of a running process or thread in Linux's /proc.
type Process string

// ProcessOf returns the process of an id.
func ProcessOf(pid int) Process { return Process(fmt.Sprint("/proc/", pid)) }

func (p Process) read(file string) (string, error) {
	text, err := os.ReadFile(filepath.Join(string(p), file))
	if err != nil {
		return "", fmt.Errorf("watching a process needs Linux, and the process alive: %w", err)
	}
	return string(text), nil
}

// CPUSeconds returns the user and system time so far.
func (p Process) CPUSeconds() (seconds float64, err error) {
	stat, err := p.read("stat")
	if err != nil {
		return 0, err
	}
	// They are the 12th and 13th fields after the program's name.
	for _, field := range strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])[11:13] {
		ticks, _ := strconv.Atoi(field)
		seconds += float64(ticks) / ticksPerSecond
	}
	return seconds, nil
}

// RSS returns the resident bytes.
func (p Process) RSS() (int64, error) { return p.memory("VmRSS:") }

// PeakRSS returns the most resident bytes so far.
func (p Process) PeakRSS() (int64, error) { return p.memory("VmHWM:") }

func (p Process) memory(field string) (bytes int64, err error) {
	status, err := p.read("status")
	if err == nil {
		_, value, _ := strings.Cut(status, field)
		_, err = fmt.Sscan(value, &bytes)
	}
	return bytes << 10, err
}

// Threads returns the threads whose names hold a text.
func (p Process) Threads(text string) (threads []Process) {
	folders, _ := filepath.Glob(filepath.Join(string(p), "task", "*")) // the pattern is well formed
	for _, folder := range folders {
		if name, _ := Process(folder).read("comm"); strings.Contains(name, text) {
			threads = append(threads, Process(folder))
		}
	}
	return threads
}
