// A goroutine for each connection, on package net: net/http would do far more than the others do.

package main

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"sync/atomic"
)

var (
	reply = []byte("HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\n" +
		"Hello, world!")
	requestsServed atomic.Int64
)

func serveConnection(client net.Conn) {
	defer client.Close()
	input := make([]byte, 1024)
	lineEnds := 0
	for {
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

func runServe(sample) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	must(err)
	go func() {
		for {
			client, err := listener.Accept()
			must(err)
			go serveConnection(client)
		}
	}()
	fmt.Println("port", listener.Addr().(*net.TCPAddr).Port)
	for driver := bufio.NewScanner(os.Stdin); driver.Scan(); {
		fmt.Println("requests", requestsServed.Load())
	}
}
