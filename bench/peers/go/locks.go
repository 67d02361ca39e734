// The mutex, the read-write lock and the semaphore.

package main

import (
	"runtime"
	"sync"
	"sync/atomic"
)

func mutexRound(s sample, repeats int) int {
	var counter struct {
		sync.Mutex
		value int
	}
	spawnGroup(s.param, func() {
		for i := 0; i < repeats; i++ {
			counter.Lock()
			counter.value++
			counter.Unlock()
		}
	}).Wait()
	check(counter.value == s.param*repeats, "no addition is lost")
	return counter.value
}

// About a microsecond of work, in steps that each need the one before.
func hashSlowly(value uint64) uint64 {
	for step := 0; step < 600; step++ {
		value = (value ^ value>>29) * 0xbf58476d1ce4e5b9
	}
	return value
}

func heldLockRound(s sample, repeats int) int {
	var shared struct {
		sync.Mutex
		digest  uint64
		updates int
	}
	spawnGroup(s.param, func() {
		for number := 1; number <= repeats; number++ {
			own := hashSlowly(uint64(number))
			check(own != 0, "only 0 hashes to 0")
			shared.Lock()
			shared.digest = hashSlowly(shared.digest ^ own)
			shared.updates++
			shared.Unlock()
		}
	}).Wait()
	check(shared.updates == s.param*repeats, "no update is lost")
	return shared.updates
}

func rwlockRound(s sample, repeats int) int {
	const readsPerWrite = 15
	var pair struct {
		sync.RWMutex
		first, second int
	}
	spawnGroup(s.param, func() {
		for i := 0; i < repeats; i++ {
			for read := 0; read < readsPerWrite; read++ {
				pair.RLock()
				check(pair.first == pair.second, "no reader sees half a write")
				pair.RUnlock()
			}
			pair.Lock()
			pair.first++
			pair.second++
			pair.Unlock()
		}
	}).Wait()
	check(pair.first == s.param*repeats, "no write is lost")
	return pair.first * (readsPerWrite + 1)
}

// A buffered channel is Go's usual semaphore.
func semaphoreRound(s sample, repeats int) int {
	const permits = 8
	taken := make(chan struct{}, permits)
	var holders atomic.Int32
	spawnGroup(s.param, func() {
		for i := 0; i < repeats; i++ {
			taken <- struct{}{}
			check(holders.Add(1) <= permits, "holders never outnumber permits")
			runtime.Gosched()
			holders.Add(-1)
			<-taken
		}
	}).Wait()
	check(len(taken) == 0, "every permit comes back")
	return s.param * repeats
}
