// The loads of the latency group, with the sizes of twill/loads.c.

package main

import (
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	treeDepth        = 12
	leafTime         = 200 * time.Microsecond
	chainCount       = 32
	pairCount        = 32
	computersAWorker = 4
	computationTime  = 50 * time.Millisecond
	spareBlockers    = 2
	blockingTime     = 20 * time.Millisecond
	compactors       = 64
	compactionTime   = 100 * time.Microsecond
)

type load struct {
	workers int
	stop    time.Time
	steps   atomic.Int64
}

func (l *load) isRunning() bool {
	return time.Until(l.stop) > 0
}

func computeSubtree(l *load, depth int) {
	if !l.isRunning() {
		return
	}
	if depth > 0 {
		spawnGroup(2, func() { computeSubtree(l, depth-1) }).Wait()
		return
	}
	compute(leafTime)
	l.steps.Add(1)
}

func forkAndJoin(l *load) {
	for l.isRunning() {
		computeSubtree(l, treeDepth)
	}
}

func extendChain(l *load, links int64, unfinished *sync.WaitGroup) {
	if l.isRunning() {
		go extendChain(l, links+1, unfinished)
		return
	}
	l.steps.Add(links)
	unfinished.Done()
}

func spawnChains(l *load) {
	var unfinished sync.WaitGroup
	unfinished.Add(chainCount)
	for i := 0; i < chainCount; i++ {
		go extendChain(l, 0, &unfinished)
	}
	unfinished.Wait()
}

func playRallies(l *load) {
	spawnGroup(pairCount, func() {
		ping, pong := make(chan int64, 1), make(chan int64, 1)
		go func() {
			for ball := range ping {
				pong <- ball + 1
			}
		}()
		var ball int64
		for l.isRunning() {
			ping <- ball
			ball = <-pong
		}
		close(ping)
		l.steps.Add(ball)
	}).Wait()
}

func computeInSlices(l *load, goroutines int, slice time.Duration) {
	spawnGroup(goroutines, func() {
		var slices int64
		for ; l.isRunning(); slices++ {
			compute(slice)
			runtime.Gosched()
		}
		l.steps.Add(slices)
	}).Wait()
}

func blockEverywhere(l *load) {
	spawnGroup(l.workers+spareBlockers, func() {
		for ; l.isRunning(); l.steps.Add(1) {
			sleepThread(blockingTime)
		}
	}).Wait()
}

// io.Copy would splice, which the others do not.
func echoUntilClosed(connection net.Conn) {
	message := make([]byte, messageBytes)
	for {
		size, err := connection.Read(message)
		if err == io.EOF {
			must(connection.Close())
			return
		}
		must(err)
		_, err = connection.Write(message[:size])
		must(err)
	}
}

func exchangeMessages(l *load, near, far net.Conn) {
	echo := spawnGroup(1, func() { echoUntilClosed(far) })
	message := make([]byte, messageBytes)
	var trips int64
	for ; l.isRunning(); trips++ {
		_, err := near.Write(message)
		must(err)
		_, err = io.ReadFull(near, message)
		must(err)
	}
	must(near.Close())
	echo.Wait()
	l.steps.Add(trips)
}

func saturateSockets(l *load) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	must(err)
	var near, far [pairCount]net.Conn
	for i := range near {
		near[i], err = net.Dial("tcp4", listener.Addr().String())
		must(err)
		far[i], err = listener.Accept()
		must(err)
	}
	var taken atomic.Int64
	spawnGroup(pairCount, func() {
		i := taken.Add(1) - 1
		exchangeMessages(l, near[i], far[i])
	}).Wait()
	must(listener.Close())
}

func chosenLoad() func(*load) {
	run, found := map[string]func(*load){
		"idle":         func(*load) {},
		"fork-join":    forkAndJoin,
		"chains":       spawnChains,
		"channels":     playRallies,
		"computing":    func(l *load) { computeInSlices(l, l.workers*computersAWorker, computationTime) },
		"blocking":     blockEverywhere,
		"sockets":      saturateSockets,
		"low-priority": func(l *load) { computeInSlices(l, compactors, compactionTime) },
	}[os.Getenv("BENCH_LOAD")]
	if !found {
		exit(exitUsage, "BENCH_LOAD must name a load in bench/README.md")
	}
	return run
}
