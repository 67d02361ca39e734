// Go's side of the workloads. WORKERS sets GOMAXPROCS, and everything else is left at its default.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"time"
)

const (
	exitUsage = 2
	exitSkip  = 77
)

type sample struct {
	workers  int
	param    int
	duration time.Duration
}

type workload struct {
	defaultParam int
	run          func(sample)
}

var workloads = map[string]workload{
	"timed-round-trip":  {0, timed(timedRoundTripRound)},
	"rendezvous":        {0, timed(rendezvousRound)},
	"ask":               {64, timed(askRound)},
	"select-messages":   {16, timed(selectMessagesRound)},
	"waves":             {10000, timed(wavesRound)},
	"first-wave":        {100000, runFirstWave},
	"short-connections": {16, timed(shortConnectionsRound)},
	"held-lock":         {64, timed(heldLockRound)},
	"large-items":       {64, timed(largeItemsRound)},
	"deep-waits":        {0, timed(deepWaitsRound)},
	"yield":             {16, timed(yieldRound)},
	"spawn":             {1000, timed(spawnRound)},
	"skynet":            {0, timed(skynetRound)},
	"n-queens":          {0, timed(queensRound)},
	"scope":             {100, timed(scopeRound)},
	"ping-pong":         {0, timed(pingPongRound)},
	"pipeline":          {0, timed(pipelineRound)},
	"many-to-many":      {4, timed(manyToManyRound)},
	"select":            {0, timed(selectRound)},
	"fan-out":           {4, timed(fanOutRound)},
	"mutex":             {1, timed(mutexRound)},
	"rwlock":            {64, timed(rwlockRound)},
	"semaphore":         {64, timed(semaphoreRound)},
	"wake":              {0, runWake},
	"trickle":           {0, runTrickle},
	"timer":             {0, runTimer},
	"request":           {0, runRequest},
	"timeouts":          {100000, runTimeouts},
	"unstarted":         {100000, runUnstarted},
	"parked":            {100000, runParked},
	"serve":             {0, runServe},
	"keep-alive":        {0, runKeepAlive},
	"http":              {0, runHTTP},
	"http-client":       {64, runHTTPClient},
}

func exit(status int, message string) {
	fmt.Fprintln(os.Stderr, "go peer:", message)
	os.Exit(status)
}

func check(holds bool, expectation string) {
	if !holds {
		exit(1, "failed: "+expectation)
	}
}

func must(err error) {
	if err != nil {
		exit(1, "failed: "+err.Error())
	}
}

func parseCount(text string) int {
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 {
		exit(exitUsage, "WORKERS and PARAM must be positive integers")
	}
	return count
}

func sampleDuration() time.Duration {
	text, isSet := os.LookupEnv("BENCH_SECONDS")
	if !isSet {
		text = "0.15"
	}
	duration, err := time.ParseDuration(text + "s")
	if err != nil || duration <= 0 {
		exit(exitUsage, "BENCH_SECONDS must be a positive number")
	}
	return duration
}

func main() {
	if len(os.Args) != 3 && len(os.Args) != 4 {
		exit(exitUsage, "the arguments are WORKLOAD WORKERS [PARAM]")
	}
	chosen, found := workloads[os.Args[1]]
	if !found {
		exit(exitSkip, "no such workload")
	}
	s := sample{parseCount(os.Args[2]), chosen.defaultParam, sampleDuration()}
	if len(os.Args) == 4 {
		s.param = parseCount(os.Args[3])
	}
	runtime.GOMAXPROCS(s.workers)
	chosen.run(s)
}
