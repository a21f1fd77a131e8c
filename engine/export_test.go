package engine

// OpenOn lets tests put a spy or a faulty back end under an engine.
var OpenOn = open

// SetGateThreshold replaces those that the engine has calibrated.
func (e *Engine) SetGateThreshold(to float64) {
	for _, gate := range e.model.Calibrations.ByName {
		gate.Threshold = to
	}
}

// Arrived returns how many jobs have come since the last step began.
func (e *Engine) Arrived() int { return e.model.Scheduler.Arrived() }
