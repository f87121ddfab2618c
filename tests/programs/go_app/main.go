// The declarations that test_go.py names and patches.
package main

import (
	"os"
	"strconv"
	"sync"
	"sync/atomic"

	"example.com/app/meter"
)

type traffic struct {
	sent, received int64 `json:"a}"`
	*meter.Gauge
}

type shard struct {
	sync.RWMutex
	items int64
}

type board struct{ sums []int64 }

type pair[T any] struct{ left, right T }

var stats traffic
var shards [2]shard
var slots [4]int64
var rows [2][2]int32
var hits, hops, hues int64
var both pair[int64]
var loose struct {
	a int64
	b int64
}

//go:noinline
func (b *board) score(me int) { atomic.AddInt64(&b.sums[me], 1) }

//go:noinline
func (s *shard) put() { atomic.AddInt64(&s.items, 1) }

//go:noinline
func bump(count *int64) { atomic.AddInt64(count, 1) }

//go:noinline
func capture(me int) func() {
	var own int64
	sums := make([]int64, 2)
	hook = func() { atomic.AddInt64(&own, 1) }
	return func() { atomic.AddInt64(&sums[me], 1) }
}

//go:noinline
func dispatch(me, kind int) func() {
	tallies := make([]int64, 2)
	return func() {
		for i := 0; i < me; i++ {
			switch kind {
			case 1:
				atomic.AddInt64(&tallies[me], 1)
			case 2:
				os.Getpid()
			case 3:
				os.Getuid()
			case 4:
				os.Getgid()
			case 5:
				os.Getppid()
			case 6:
				os.Geteuid()
			case 7:
				os.Getegid()
			case 8:
				os.Environ()
			case 9:
				os.TempDir()
			case 10:
				os.Getwd()
			}
		}
	}
}

var hook func()

func main() {
	capture(1)()
	hook()
	dispatch(1, 1)()
	n := len(os.Args)
	stats = traffic{sent: 1, Gauge: &meter.Levels}
	b := &board{sums: make([]int64, 3)}
	b.score(n)
	shards[n].put()
	for i := range slots {
		slots[i] += int64(i + len(slots))
	}
	rows[n][1]++
	bump(&hits)
	hops, hues = 2, 5
	both.right, loose.b = 3, 4
	total := stats.sent + stats.Low + shards[1].items + int64(rows[1][1]) + hits + hops + hues
	for _, sum := range b.sums {
		total = 3*total + sum + slots[3] + both.right + loose.b
	}
	// more
	os.Stdout.WriteString(strconv.FormatInt(total, 10))
}
