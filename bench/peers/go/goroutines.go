// Switching, spawning and joining. Joins use a WaitGroup, which is faster than a channel.

package main

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

func yieldRound(s sample, repeats int) int {
	mustSwitch := s.workers == 1
	var identities atomic.Int32
	var lastRunner int32 // unguarded, but used only with GOMAXPROCS=1
	switches := 0
	count := s.param * s.workers
	spawnGroup(count, func() {
		identity := identities.Add(1)
		for i := 0; i < repeats; i++ {
			if mustSwitch && lastRunner != identity {
				lastRunner = identity
				switches++
			}
			runtime.Gosched()
		}
	}).Wait()
	// Now and then the scheduler looks at its global queue first, and finds the yielder there.
	check(!mustSwitch || switches >= count*repeats*9/10-count, "nearly every yield switches")
	return count * repeats
}

func spawnRound(s sample, repeats int) int {
	var group sync.WaitGroup
	done := group.Done // Wait returns only if every goroutine ran, and panics if one ran twice
	for batch := 0; batch < repeats; batch++ {
		group.Add(s.param)
		for i := 0; i < s.param; i++ {
			go done()
		}
		group.Wait()
	}
	return repeats * s.param
}

func sumSubtree(firstLeaf, leaves int) int {
	const fanOut = 10
	if leaves == 1 {
		return firstLeaf
	}
	var node struct {
		children sync.WaitGroup
		sums     [fanOut]int
	}
	share := leaves / fanOut
	node.children.Add(fanOut)
	for i := 0; i < fanOut; i++ {
		i := i
		go func() {
			node.sums[i] = sumSubtree(firstLeaf+i*share, share)
			node.children.Done()
		}()
	}
	node.children.Wait()
	total := 0
	for _, sum := range node.sums {
		total += sum
	}
	return total
}

func skynetRound(_ sample, repeats int) int {
	const leaves, goroutines = 1000000, 1111110
	for i := 0; i < repeats; i++ {
		check(sumSubtree(0, leaves) == sumBelow(leaves), "the leaves add up")
	}
	return repeats * goroutines
}

const (
	queens           = 13
	queensSolutions  = 73712
	queensForkedRows = 3
)

type board struct{ columns, rising, falling, row uint32 }

func (b board) safeSquares() uint32 {
	return ^(b.columns | b.rising | b.falling) & (1<<queens - 1)
}

func (b board) place(square uint32) board {
	return board{b.columns | square, (b.rising | square) << 1, (b.falling | square) >> 1, b.row + 1}
}

func countSolutions(b board) int64 {
	if b.row == queens {
		return 1
	}
	var solutions int64
	for safe := b.safeSquares(); safe != 0; safe &= safe - 1 {
		solutions += countSolutions(b.place(safe & -safe))
	}
	return solutions
}

func forkSolutions(b board) int64 {
	if b.row == queensForkedRows {
		return countSolutions(b)
	}
	var children sync.WaitGroup
	var solutions atomic.Int64
	for safe := b.safeSquares(); safe != 0; safe &= safe - 1 {
		child := b.place(safe & -safe)
		children.Add(1)
		go func() {
			solutions.Add(forkSolutions(child))
			children.Done()
		}()
	}
	children.Wait()
	return solutions.Load()
}

func queensRound(_ sample, repeats int) int {
	for i := 0; i < repeats; i++ {
		check(forkSolutions(board{}) == queensSolutions, "every solution is found")
	}
	return repeats
}

// A scope is the errgroup pattern, which the standard library does not include.
type scope struct {
	cancel     context.CancelFunc
	children   sync.WaitGroup
	failure    sync.Once
	firstError error
}

func (s *scope) spawn(child func() error) {
	s.children.Add(1)
	go func() {
		defer s.children.Done()
		if err := child(); err != nil {
			s.failure.Do(func() {
				s.firstError = err
				s.cancel()
			})
		}
	}()
}

func (s *scope) close() error {
	s.children.Wait()
	s.cancel()
	return s.firstError
}

func scopeRound(s sample, repeats int) int {
	var finished atomic.Int64
	for opened := 1; opened <= repeats; opened++ {
		ctx, cancel := context.WithCancel(context.Background())
		group := &scope{cancel: cancel}
		countUnlessCancelled := func() error {
			err := ctx.Err()
			if err == nil {
				finished.Add(1)
			}
			return err
		}
		for i := 0; i < s.param; i++ {
			group.spawn(countUnlessCancelled)
		}
		must(group.close())
		check(int(finished.Load()) == opened*s.param, "no child outlives its scope")
	}
	return repeats * s.param
}
