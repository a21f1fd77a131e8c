package place

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// The slowest link that can be emulated, well below any disk or network.
const (
	maxLatency   = time.Second
	minBandwidth = 1e3
)

// spinTime is how much of a wait is spent spinning, since a sleep can end a millisecond late.
const spinTime = 2 * time.Millisecond

// napTime is the longest sleep, and so how late a wait can notice that it is abandoned.
const napTime = 20 * time.Millisecond

// bandwidthUnits is matched by case, because Gb/s would be bits.
var bandwidthUnits = map[string]float64{
	"B/s": 1, "kB/s": 1e3, "KB/s": 1e3, "MB/s": 1e6, "GB/s": 1e9, "TB/s": 1e12,
	"KiB/s": 1 << 10, "MiB/s": 1 << 20, "GiB/s": 1 << 30, "TiB/s": 1 << 40,
}

// link is an emulated connection to memory.
type link struct {
	latency   time.Duration
	bandwidth float64 // bytes a second
}

func parseLink(s string) (link, error) {
	latencyText, bandwidthText, ok := strings.Cut(s, ":")
	if !ok {
		return link{}, errors.New("it needs a latency and a bandwidth, as in emulated:300ns:30GB/s")
	}
	latency, err := time.ParseDuration(latencyText)
	if err != nil || latency < 0 || latency > maxLatency {
		return link{}, fmt.Errorf("%q is not a latency from 0 to %s, such as 300ns or 80us", latencyText, maxLatency)
	}
	digits := max(strings.IndexFunc(bandwidthText, unicode.IsLetter), 0)
	number, err := strconv.ParseFloat(bandwidthText[:digits], 64)
	bandwidth := number * bandwidthUnits[bandwidthText[digits:]]
	if err != nil || bandwidth < minBandwidth {
		return link{}, fmt.Errorf("%q is not a bandwidth of 1kB/s or more, such as 30GB/s or 500MiB/s", bandwidthText)
	}
	return link{latency, bandwidth}, nil
}

func (l link) cost(bytes, transfers int) time.Duration {
	const longest = 1 << 62 // nanoseconds that still convert to a Duration
	return time.Duration(min(float64(l.latency)*float64(transfers)+float64(bytes)*1e9/l.bandwidth, longest))
}

// wait returns once d has passed, and as soon after as it can, or once it is abandoned.
func wait(d time.Duration, abandoned func() bool) {
	start := time.Now()
	for left := d; left > spinTime; left = d - time.Since(start) {
		if abandoned != nil && abandoned() {
			return
		}
		time.Sleep(min(left-spinTime, napTime))
	}
	for time.Since(start) < d {
		continue
	}
}
