// Package benchmem measures time and peak memory for benchmarks that have a target for each.
package benchmem

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Measure runs work, and returns its time and the most memory that the Go runtime held from the system meanwhile, in MB.
// It samples every two milliseconds, after handing back what earlier work left.
func Measure(work func()) (elapsed time.Duration, peakMB float64) {
	debug.FreeOSMemory()
	stop, peak := make(chan struct{}), make(chan uint64)
	go func() {
		samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		ticker := time.NewTicker(2 * time.Millisecond)
		defer ticker.Stop()
		var most uint64
		for {
			metrics.Read(samples)
			most = max(most, samples[0].Value.Uint64()-samples[1].Value.Uint64())
			select {
			case <-ticker.C:
			case <-stop:
				peak <- most
				return
			}
		}
	}()
	started := time.Now()
	work()
	elapsed = time.Since(started)
	close(stop)
	return elapsed, float64(<-peak) / 1e6
}
