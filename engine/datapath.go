package engine

import (
	"fmt"

	"github.com/divkv/divkv/engine/internal/datapath"
)

// openDataPath returns the adapter that the options name, or nil.
func (e *Engine) openDataPath() (adapter *datapath.Adapter, err error) {
	name := e.options.DataPath
	if name == "none" {
		return nil, nil
	}
	fingerprint, err := e.checkpoint.Fingerprint()
	if err != nil {
		return nil, err
	}
	if name == "" || name == "auto" {
		adapter, err = datapath.Shipped(fingerprint)
	} else {
		adapter, err = datapath.Open(name)
	}
	if adapter == nil || err != nil {
		return nil, err
	}
	first, c := adapter.Layers[0], e.config
	if adapter.Fingerprint != fingerprint || len(adapter.Layers) != c.Layers || len(first.Shift) != c.Dim || len(first.Gate) != c.Heads {
		return nil, fmt.Errorf("the data path %s was fitted to %.200q, not to %s; make one with divkv fit", name, adapter.Model, e.options.Model)
	}
	e.dataPath = adapter.Digest()
	return adapter, nil
}
