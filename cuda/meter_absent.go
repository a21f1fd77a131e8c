//go:build !cgo || !linux || nocuda

package cuda

import "errors"

var errNoMeter = errors.New("this build has no GPU telemetry; it needs Linux, CGO_ENABLED=1 and no nocuda build tag")

type meter struct{}

func (*meter) open(int) error         { return errNoMeter }
func (*meter) read() (Reading, error) { return Reading{}, errNoMeter }
func (*meter) close() error           { return nil }
