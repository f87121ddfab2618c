package meter

import "sync/atomic"

type Gauge struct {
	High atomic.Int64
	Low  int64
}

var Levels = Gauge{Low: 7}
