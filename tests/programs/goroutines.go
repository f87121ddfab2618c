// Sharing as Go programs have it. The argument chooses a case of answers.tsv.
package main

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

type gauge struct{ now, last int64 }

type traffic struct {
	sent     gauge
	received gauge
}

type Lane struct {
	hits atomic.Int64
	name uint32
}

type shard struct {
	sync.Mutex
	items int64
}

type board struct {
	sums []int64
	_    [104]byte
}

type wideLane struct {
	_    [64]byte
	hits atomic.Int64
	_    [64]byte
}

// Go aligns a variable to 32 bytes at most, which keeps the first two of these on one line.
var (
	stats traffic
	lanes [4]Lane
	total struct {
		_     [64]byte
		steps int64
		_     [64]byte
	}
	apart [2]wideLane
)

const batch = 100_000

//go:noinline
func (g *gauge) add() { atomic.AddInt64(&g.now, 1) }

// The stack grows, and so moves, and the goroutine is offered to other threads.
func wander(depth int) int {
	var room [64]int
	if depth == 0 {
		runtime.Gosched()
		return 0
	}
	room[depth%len(room)] = depth
	return wander(depth-1) + room[0]
}

// Runs the step on two goroutines for a while, and gives how often each did.
func both(step func(me int)) [2]int64 {
	var group sync.WaitGroup
	var done [2]int64
	end := time.Now().Add(200 * time.Millisecond)
	for me := 0; me < 2; me++ {
		group.Add(1)
		go func(me int) {
			defer group.Done()
			steps := 0
			for ; time.Now().Before(end); steps += batch {
				wander(steps / batch % 64)
				for i := 0; i < batch; i++ {
					step(me)
				}
			}
			done[me] = int64(steps)
		}(me)
	}
	group.Wait()
	return done
}

func transmit(me int) {
	if me == 0 {
		stats.sent.add()
	} else {
		stats.received.add()
	}
}

//go:noinline
func (s *shard) put() {
	s.Lock()
	s.items++
	s.Unlock()
}

//go:noinline
func (b *board) score(me int) { atomic.AddInt64(&b.sums[me], 1) }

func counted(which string) bool {
	switch which {
	case "go-fields":
		return both(transmit) == [2]int64{stats.sent.now, stats.received.now}
	case "go-array":
		done := both(func(me int) { lanes[me].hits.Add(1) })
		return done[1] == lanes[1].hits.Load()
	case "go-shards":
		shards := make([]shard, 4)
		done := both(func(me int) { shards[me].put() })
		return done[1] == shards[1].items
	case "go-slice":
		scores := &board{sums: make([]int64, 8)}
		done := both(scores.score)
		for _, sum := range scores.sums {
			done[0] -= sum
		}
		return done[0]+done[1] == 0
	case "go-counter":
		done := both(func(int) { atomic.AddInt64(&total.steps, 1) })
		return done[0]+done[1] == total.steps
	case "go-padded":
		done := both(func(me int) { apart[me].hits.Add(1) })
		return done[1] == apart[1].hits.Load()
	}
	return false
}

func main() {
	if !counted(os.Args[1]) {
		os.Exit(1)
	}
	os.Stdout.WriteString("every step was counted\n")
}
