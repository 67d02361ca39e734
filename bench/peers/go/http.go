// The server and the client of net/http.

package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
)

const body = "Hello, world!"

func runHTTP(sample) {
	files := http.FileServer(http.Dir(os.Getenv("BENCH_ROOT")))
	listener := listenOnLoopback()
	handler := func(w http.ResponseWriter, r *http.Request) {
		requestsServed.Add(1)
		if r.URL.Path != "/" {
			files.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "text/plain")
		io.WriteString(w, body)
	}
	go func() { must(http.Serve(listener, http.HandlerFunc(handler))) }()
	answerDriver(portOf(listener))
}

func askForever(client *http.Client, url string) {
	for {
		response, err := client.Get(url)
		must(err)
		text, err := io.ReadAll(response.Body)
		must(err)
		must(response.Body.Close())
		check(response.StatusCode == http.StatusOK && string(text) == body, "the reply is right")
		requestsServed.Add(1)
	}
}

func runHTTPClient(s sample) {
	port := parseCount(os.Getenv("BENCH_PORT"))
	// By default it would keep two connections, and close the rest after each request.
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: s.param}}
	for i := 0; i < s.param; i++ {
		go askForever(client, fmt.Sprintf("http://127.0.0.1:%d/", port))
	}
	answerDriver(port)
}
