// A sleeper and an echo, each beside a load, by the rules of common/probe.h.

package main

import (
	"fmt"
	"net"
	"sync"
	"time"
)

const (
	probeGap     = time.Millisecond
	probeMargin  = 50 * time.Millisecond
	messageBytes = 64
)

func startLoad(s sample, start time.Time) (*load, *sync.WaitGroup) {
	l, run := &load{workers: s.workers, stop: start.Add(s.duration + probeMargin)}, chosenLoad()
	return l, spawnGroup(1, func() { run(l) })
}

func finishLoad(l *load, leader *sync.WaitGroup) {
	leader.Wait()
	report("steps", float64(l.steps.Load()))
}

func runTimer(s sample) {
	latencies := make([]time.Duration, 0, s.duration/probeGap+1)
	start := time.Now().Add(probeMargin)
	l, leader := startLoad(s, start)
	for due := start; due.Sub(start) < s.duration; {
		time.Sleep(time.Until(due))
		woken := time.Now()
		check(!woken.Before(due), "no sleep ends early")
		latencies = append(latencies, woken.Sub(due))
		due = woken.Add(probeGap)
	}
	finishLoad(l, leader)
	for _, latency := range latencies {
		report("latency", float64(latency))
	}
}

func runRequest(s sample) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	must(err)
	fmt.Println("port", listener.Addr().(*net.TCPAddr).Port)
	client, err := listener.Accept()
	must(err)
	must(listener.Close())
	_, err = client.Write([]byte{0})
	must(err)
	l, leader := startLoad(s, time.Now().Add(probeMargin))
	echoUntilClosed(client)
	finishLoad(l, leader)
}
