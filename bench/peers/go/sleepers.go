// Goroutines that sleep: waking one, keeping many, and their timeouts.

package main

import (
	"runtime"
	"sort"
	"sync"
	"sync/atomic"
	"time"
)

// Go has no plain threads. The nearest thing is a goroutine locked to one, which no other can use.
func runWake(s sample) {
	const gap = 200 * time.Microsecond
	sentAt, latency := make(chan time.Time, 1), make(chan time.Duration, 1)
	go func() {
		for sent := range sentAt {
			latency <- time.Since(sent)
		}
	}()
	runtime.LockOSThread()
	latencies := make([]int, s.duration/gap+1)
	for i := range latencies {
		// time.Sleep would wake a worker just ahead of the send.
		sleepThread(gap)
		sentAt <- time.Now()
		latencies[i] = int(<-latency)
	}
	sort.Ints(latencies)
	check(latencies[0] >= 0, "the sleeper wakes after it is woken")
	report("median", float64(latencies[len(latencies)/2]))
	report("p99", float64(latencies[len(latencies)*99/100]))
}

func runTrickle(s sample) {
	posts := int(2*s.duration/time.Millisecond) + 1
	var jobs sync.WaitGroup
	jobs.Add(posts)
	before := processCPU()
	for i := 0; i < posts; i++ {
		go jobs.Done()
		time.Sleep(time.Millisecond)
	}
	report("cpu", float64(processCPU()-before)/float64(posts))
	jobs.Wait()
}

// Each relay reuses one timer, which is cheaper than time.After.
func relayToken(from <-chan int, to chan<- int) {
	timeout := time.NewTimer(time.Hour)
	for {
		select {
		case hops := <-from:
			to <- hops + 1
			timeout.Reset(time.Hour)
		case <-timeout.C:
			check(false, "no timeout is reached")
		}
	}
}

func runTimeouts(s sample) {
	before := memoryNow()
	first := make(chan int, 1)
	last := first
	for i := 0; i < s.param; i++ {
		next := make(chan int, 1)
		go relayToken(last, next)
		last = next
	}
	timed(func(s sample, repeats int) int {
		hops := 0
		for lap := 0; lap < repeats; lap++ {
			first <- hops
			hops = <-last
		}
		check(hops == repeats*s.param, "the token visits every goroutine")
		return hops
	})(s)
	reportMemory(before, s.param)
}

type crowd struct {
	size                    int
	arriving, gate, leaving sync.WaitGroup
	passed                  atomic.Int64
}

func spawnCrowd(size int) *crowd {
	c := &crowd{size: size}
	c.arriving.Add(size)
	c.gate.Add(1)
	c.leaving.Add(size)
	wait := func() { // one closure for all, so that `go` allocates none
		c.arriving.Done()
		c.gate.Wait()
		c.passed.Add(1)
		c.leaving.Done()
	}
	for i := 0; i < size; i++ {
		go wait()
	}
	return c
}

func (c *crowd) release() {
	c.gate.Done()
	c.leaving.Wait()
	check(int(c.passed.Load()) == c.size, "every goroutine passes once")
}

func wavesRound(s sample, repeats int) int {
	for wave := 0; wave < repeats; wave++ {
		c := spawnCrowd(s.param)
		c.arriving.Wait()
		c.release()
	}
	return repeats * s.param
}

func runFirstWave(s sample) {
	start := time.Now()
	goroutines := wavesRound(s, 1)
	report("ns", float64(time.Since(start))/float64(goroutines))
}

func measureCrowd(size int, awaitArrival bool) {
	before := memoryNow()
	c := spawnCrowd(size)
	if awaitArrival {
		c.arriving.Wait()
	}
	reportMemory(before, size)
	c.release()
}

// Preemption starts some of them, which changes little: a goroutine has its stack from birth.
func runUnstarted(s sample) {
	measureCrowd(s.param, false)
}

func runParked(s sample) {
	start := time.Now()
	measureCrowd(s.param, true)
	report("ns", float64(time.Since(start))/float64(s.param))
}
