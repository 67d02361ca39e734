// Passing 8-byte items over channels.

package main

import (
	"sync"
	"sync/atomic"
	"time"
)

func pingPongRound(_ sample, repeats int) int {
	pings, pongs := make(chan int, 1), make(chan int, 1)
	partner := spawnGroup(1, func() {
		for item := range pings {
			pongs <- item + 1
		}
	})
	ball := 0
	for i := 0; i < repeats; i++ {
		pings <- ball
		ball = <-pongs
	}
	close(pings)
	partner.Wait()
	check(ball == repeats, "every ball comes back")
	return repeats
}

const stageWork = 20 * time.Microsecond

func pipelineRound(_ sample, repeats int) int {
	items := make(chan int, 1)
	sum := 0
	stage := spawnGroup(1, func() {
		for item := range items {
			compute(stageWork)
			sum += item
		}
	})
	for item := 0; item < repeats; item++ {
		compute(stageWork)
		items <- item
	}
	close(items)
	stage.Wait()
	check(sum == sumBelow(repeats), "the items add up")
	return repeats
}

func sendSequence(items chan<- int, count int) {
	for item := 0; item < count; item++ {
		items <- item
	}
}

func manyToManyRound(s sample, repeats int) int {
	items := make(chan int, 1024)
	var total atomic.Int64
	receivers := spawnGroup(s.param, func() {
		sum := 0
		for item := range items {
			sum += item
		}
		total.Add(int64(sum))
	})
	spawnGroup(s.param, func() { sendSequence(items, repeats) }).Wait()
	close(items)
	receivers.Wait()
	check(int(total.Load()) == s.param*sumBelow(repeats), "the items add up")
	return s.param * repeats
}

func selectRound(_ sample, repeats int) int {
	var sources [4]chan int
	for i := range sources {
		sources[i] = make(chan int, 64)
		go sendSequence(sources[i], repeats)
	}
	sum := 0
	for i := 0; i < len(sources)*repeats; i++ {
		var item int
		select {
		case item = <-sources[0]:
		case item = <-sources[1]:
		case item = <-sources[2]:
		case item = <-sources[3]:
		}
		sum += item
	}
	check(sum == len(sources)*sumBelow(repeats), "the items add up")
	return len(sources) * repeats
}

func fanOutRound(s sample, repeats int) int {
	items := make(chan int, s.param)
	var unreceived sync.WaitGroup
	var total atomic.Int64
	receivers := spawnGroup(s.param, func() {
		sum := 0
		for item := range items {
			sum += item
			unreceived.Done()
		}
		total.Add(int64(sum))
	})
	for burst := 0; burst < repeats; burst++ {
		unreceived.Add(s.param)
		for i := 0; i < s.param; i++ {
			items <- burst
		}
		unreceived.Wait()
	}
	close(items)
	receivers.Wait()
	check(int(total.Load()) == s.param*sumBelow(repeats), "the items add up")
	return repeats
}
