// Requests and replies as programs make them: with deadlines, unbuffered, or from deep calls.

package main

import "time"

// The number is at both ends of the 32 bytes, so that a short copy spoils the result.
type message struct{ first, _, _, last int }

func messageOf(number int) message {
	return message{first: number, last: number}
}

func (m message) is(number int) bool {
	return m.first == number && m.last == number
}

func (m message) next() message {
	return message{first: m.first + 1, last: m.last + 1}
}

type table struct {
	pings, pongs chan message
	trips        int
}

func play(capacity, trips int, server func(*table), client func(*table) message) int {
	t := &table{make(chan message, capacity), make(chan message, capacity), trips}
	partner := spawnGroup(1, func() { server(t) })
	ball := client(t)
	partner.Wait()
	check(ball.is(trips), "every ball comes back")
	return trips
}

const patience = 10 * time.Second

// One timer is reused, which is cheaper than time.After or a context.
func receiveInTime(from <-chan message, timeout *time.Timer) (ball message) {
	timeout.Reset(patience)
	select {
	case ball = <-from:
	case <-timeout.C:
		check(false, "no timeout is reached")
	}
	return ball
}

func timedServer(t *table) {
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	for i := 0; i < t.trips; i++ {
		t.pongs <- receiveInTime(t.pings, timeout).next()
	}
}

func timedClient(t *table) (ball message) {
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	for i := 0; i < t.trips; i++ {
		t.pings <- ball
		ball = receiveInTime(t.pongs, timeout)
	}
	return ball
}

func timedRoundTripRound(_ sample, repeats int) int {
	return play(1, repeats, timedServer, timedClient)
}

func plainServer(t *table) {
	for i := 0; i < t.trips; i++ {
		t.pongs <- (<-t.pings).next()
	}
}

func plainClient(t *table) (ball message) {
	for i := 0; i < t.trips; i++ {
		t.pings <- ball
		ball = <-t.pongs
	}
	return ball
}

func rendezvousRound(_ sample, repeats int) int {
	return play(0, repeats, plainServer, plainClient)
}

const callDepth = 20

//go:noinline
func receiveDeep(t *table, ball *message, depth int, returns *int) {
	if depth > 1 {
		receiveDeep(t, ball, depth-1, returns)
	} else {
		*ball = <-t.pings
	}
	*returns++
}

//go:noinline
func callDeep(t *table, ball *message, depth int, returns *int) {
	if depth > 1 {
		callDeep(t, ball, depth-1, returns)
	} else {
		t.pings <- *ball
		*ball = <-t.pongs
	}
	*returns++
}

func deepServer(t *table) {
	var ball message
	returns := 0
	for i := 0; i < t.trips; i++ {
		receiveDeep(t, &ball, callDepth, &returns)
		t.pongs <- ball.next()
	}
	check(returns == t.trips*callDepth, "every call returns")
}

func deepClient(t *table) (ball message) {
	returns := 0
	for i := 0; i < t.trips; i++ {
		callDeep(t, &ball, callDepth, &returns)
	}
	check(returns == t.trips*callDepth, "every call returns")
	return ball
}

func deepWaitsRound(_ sample, repeats int) int {
	return play(1, repeats, deepServer, deepClient)
}
