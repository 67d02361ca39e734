// A goroutine for each connection, on package net: net/http would do far more than the others do.

package main

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"
)

var (
	reply = []byte("HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\n" +
		"Hello, world!")
	requestsServed atomic.Int64
)

// An idleLimit of 0 is none.
func serveConnection(client net.Conn, idleLimit time.Duration) {
	defer client.Close()
	input := make([]byte, 1024)
	lineEnds := 0
	for {
		if idleLimit > 0 {
			must(client.SetReadDeadline(time.Now().Add(idleLimit)))
		}
		size, err := client.Read(input)
		if err != nil {
			return
		}
		for _, b := range input[:size] {
			if b == '\n' {
				lineEnds++
			} else if b != '\r' {
				lineEnds = 0
			}
			if lineEnds == 2 {
				lineEnds = 0
				requestsServed.Add(1)
				if _, err := client.Write(reply); err != nil {
					return
				}
			}
		}
	}
}

func serve(idleLimit time.Duration) {
	listener := listenOnLoopback()
	go func() {
		for {
			client, err := listener.Accept()
			must(err)
			go serveConnection(client, idleLimit)
		}
	}()
	answerDriver(portOf(listener))
}

func portOf(listener net.Listener) int {
	return listener.Addr().(*net.TCPAddr).Port
}

// Gives the port, and then the number of requests for each line of input.
func answerDriver(port int) {
	fmt.Println("port", port)
	for driver := bufio.NewScanner(os.Stdin); driver.Scan(); {
		fmt.Println("requests", requestsServed.Load())
	}
}

func runServe(sample) {
	serve(0)
}

func runKeepAlive(sample) {
	serve(time.Minute)
}
