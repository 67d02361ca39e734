// One goroutine that takes what others send it: requests to answer, several sources, large items.

package main

type request struct {
	first, _, last int
	replyTo        chan<- message
}

func askRound(s sample, repeats int) int {
	requests := make(chan request, s.param)
	clients := spawnGroup(s.param, func() {
		for number := 0; number < repeats; number++ {
			reply := make(chan message, 1)
			requests <- request{first: number, last: number, replyTo: reply}
			check((<-reply).is(number+1), "the reply answers the request")
		}
	})
	for i := 0; i < s.param*repeats; i++ {
		asked := <-requests
		asked.replyTo <- message{first: asked.first + 1, last: asked.last + 1}
	}
	clients.Wait()
	return s.param * repeats
}

func sendMessages(to chan<- message, count int) {
	for number := 0; number < count; number++ {
		to <- messageOf(number)
	}
}

func selectMessagesRound(s sample, repeats int) int {
	var sources [4]chan message
	for i := range sources {
		sources[i] = make(chan message, s.param)
		go sendMessages(sources[i], repeats)
	}
	sum := 0
	for i := 0; i < len(sources)*repeats; i++ {
		var m message
		select {
		case m = <-sources[0]:
		case m = <-sources[1]:
		case m = <-sources[2]:
		case m = <-sources[3]:
		}
		sum += m.first + m.last
	}
	check(sum == 2*len(sources)*sumBelow(repeats), "the messages add up")
	return len(sources) * repeats
}

func largeItemsRound(s sample, repeats int) int {
	const words = 32
	items := make(chan [words]int, s.param)
	sender := spawnGroup(1, func() {
		var item [words]int
		for number := 0; number < repeats; number++ {
			item[0], item[words-1] = number, number
			items <- item
		}
	})
	for number := 0; number < repeats; number++ {
		item := <-items
		check(item[0] == number && item[words-1] == number, "the items come whole and in order")
	}
	sender.Wait()
	return repeats
}
