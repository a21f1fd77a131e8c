package driver

// The driver's handles. Destroying a zero handle does nothing.
type (
	// Stream is a queue of work.
	Stream uintptr
	// Event marks a point in a stream.
	Event uintptr
	// Graph is captured work, ready to be replayed.
	Graph uintptr
)

// NewStream returns a stream that never waits for the default one.
func (t *Thread) NewStream() Stream { return Stream(t.get(cuStreamCreate, streamNonBlocking)) }

// DestroyStream undoes NewStream.
func (t *Thread) DestroyStream(s Stream) { t.destroy(cuStreamDestroy, uintptr(s)) }

// Finish waits for the work in a stream.
func (t *Thread) Finish(s Stream) {
	if s != 0 {
		t.call(cuStreamSynchronize, uintptr(s))
	}
}

// NewEvent returns an event that counts as passed until it is recorded.
func (t *Thread) NewEvent() Event { return Event(t.get(cuEventCreate, eventDisableTiming)) }

// DestroyEvent undoes NewEvent. Streams that already wait for the event still do.
func (t *Thread) DestroyEvent(e Event) { t.destroy(cuEventDestroy, uintptr(e)) }

// Record moves an event to the present end of a stream, even after a failure.
func (t *Thread) Record(s Stream, e Event) { t.call(cuEventRecord, uintptr(e), uintptr(s)) }

// Follow makes later work in a stream wait for where the event is now, even after a failure.
func (t *Thread) Follow(s Stream, e Event) { t.call(cuStreamWaitEvent, uintptr(s), uintptr(e), 0) }

// Await waits until an event has passed.
func (t *Thread) Await(e Event) { t.call(cuEventSynchronize, uintptr(e)) }

// Capture returns, as a graph, the work that f submits to a stream, or 0. None of it runs.
func (t *Thread) Capture(s Stream, f func()) (graph Graph) {
	if t.submit(cuStreamBeginCapture, uintptr(s), captureThreadLocal); t.err != nil {
		return 0
	}
	finished := false
	defer func() { // a panic in f must not leave the stream capturing
		t.call(cuStreamEndCapture, uintptr(s), t.out())
		captured := uintptr(t.result[0])
		if finished {
			graph = Graph(t.get(cuGraphInstantiateWithFlags, captured, 0))
		}
		t.destroy(cuGraphDestroy, captured)
	}()
	f()
	finished = true
	return 0
}

// Replay queues a graph.
func (t *Thread) Replay(s Stream, g Graph) { t.submit(cuGraphLaunch, uintptr(g), uintptr(s)) }

// DestroyGraph undoes Capture.
func (t *Thread) DestroyGraph(g Graph) { t.destroy(cuGraphExecDestroy, uintptr(g)) }
