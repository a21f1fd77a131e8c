package engine

import "github.com/divkv/divkv/internal/detector"

// openDetector finds the detector that ships for the model and its data path, if there is one.
func (e *Engine) openDetector() (err error) {
	if !e.options.Trace {
		return nil
	}
	e.subject.DataPath = e.dataPath
	if e.subject.Fingerprint, err = e.checkpoint.Fingerprint(); err == nil {
		e.detector, err = detector.Shipped(e.subject)
	}
	return err
}

// flag marks the documents that draw attention as injections do.
func (e *Engine) flag(a *Answer) {
	a.Trace.Subject = e.subject
	for _, source := range e.detector.Screen(a.Trace) {
		a.Sources[source].Flagged = a.Sources[source].Turn == 0
	}
}
