// Connections that carry one request each, with both of their ends in this process.

package main

import (
	"context"
	"encoding/binary"
	"io"
	"net"
)

// Keep-alive probes and multipath TCP are on by default. They cost time, and no other contender
// has them.
func listenOnLoopback() net.Listener {
	config := &net.ListenConfig{KeepAlive: -1}
	if newer, ok := any(config).(interface{ SetMultipathTCP(bool) }); ok {
		newer.SetMultipathTCP(false)
	}
	listener, err := config.Listen(context.Background(), "tcp4", "127.0.0.1:0")
	must(err)
	return listener
}

type wireMessage [32]byte

func (w *wireMessage) read(from net.Conn) message {
	_, err := io.ReadFull(from, w[:])
	must(err)
	first, last := binary.LittleEndian.Uint64(w[:]), binary.LittleEndian.Uint64(w[24:])
	return message{first: int(first), last: int(last)}
}

func (w *wireMessage) write(to net.Conn, m message) {
	binary.LittleEndian.PutUint64(w[:], uint64(m.first))
	binary.LittleEndian.PutUint64(w[24:], uint64(m.last))
	_, err := to.Write(w[:])
	must(err)
}

func answerOnce(client net.Conn) {
	var wire wireMessage
	wire.write(client, wire.read(client).next())
	must(client.Close())
}

func connectRepeatedly(address string, count int) {
	dialer := net.Dialer{KeepAlive: -1}
	var wire wireMessage
	for number := 0; number < count; number++ {
		server, err := dialer.Dial("tcp4", address)
		must(err)
		wire.write(server, messageOf(number))
		check(wire.read(server).is(number+1), "the reply answers the request")
		must(server.(*net.TCPConn).SetLinger(0)) // a reset leaves no port in TIME_WAIT
		must(server.Close())
	}
}

func shortConnectionsRound(s sample, repeats int) int {
	listener := listenOnLoopback()
	clients := spawnGroup(s.param, func() { connectRepeatedly(listener.Addr().String(), repeats) })
	for i := 0; i < s.param*repeats; i++ {
		client, err := listener.Accept()
		must(err)
		go answerOnce(client)
	}
	clients.Wait()
	must(listener.Close())
	return s.param * repeats
}
