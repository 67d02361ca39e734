// The timing loop and the readings, by the rules of common/measure.c.

package main

import (
	"fmt"
	"math"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A round does a workload's step repeatedly, checks the result, and returns the operations done.
type round func(s sample, repeats int) int

func report(metric string, value float64) {
	fmt.Printf("%s %.3f\n", metric, value)
}

func nextRepeats(repeats int, elapsed, duration time.Duration) int {
	aim := duration
	if elapsed < duration/20 {
		aim = duration / 10
	}
	return int(float64(repeats)*math.Min(float64(aim)/float64(elapsed+1), 100)) + 1
}

func timed(run round) func(sample) {
	return func(s sample) {
		run(s, 1)
		for repeats := 1; ; {
			start := time.Now()
			operations := run(s, repeats)
			elapsed := time.Since(start)
			if elapsed >= s.duration*2/3 {
				report("ns", float64(elapsed)/float64(operations))
				return
			}
			repeats = nextRepeats(repeats, elapsed, s.duration)
		}
	}
}

func processCPU() time.Duration {
	var usage syscall.Rusage
	must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func compute(duration time.Duration) {
	for start := time.Now(); time.Since(start) < duration; {
	}
}

func sleepThread(duration time.Duration) {
	left := syscall.NsecToTimespec(int64(duration))
	for syscall.Nanosleep(&left, &left) == syscall.EINTR {
	}
}

type memory struct{ resident, pageTables float64 }

func memoryNow() memory {
	status, err := os.ReadFile("/proc/self/status")
	must(err)
	bytesOf := func(field string) float64 {
		var kibibytes float64
		_, rest, _ := strings.Cut(string(status), field)
		_, err := fmt.Sscan(rest, &kibibytes)
		must(err)
		return kibibytes * 1024
	}
	return memory{bytesOf("VmRSS:"), bytesOf("VmPTE:")}
}

func reportMemory(before memory, units int) {
	now := memoryNow()
	report("resident", (now.resident-before.resident)/float64(units))
	report("page-tables", (now.pageTables-before.pageTables)/float64(units))
}

func sumBelow(n int) int {
	return n * (n - 1) / 2
}

func spawnGroup(count int, body func()) *sync.WaitGroup {
	group := new(sync.WaitGroup)
	group.Add(count)
	for i := 0; i < count; i++ {
		go func() {
			defer group.Done()
			body()
		}()
	}
	return group
}
