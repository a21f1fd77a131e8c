// Package seal keeps an exported interface from being implemented outside this module, so that
// the interface can grow without breaking a user's program.
package seal

// Interface is embedded by a sealed interface.
type Interface interface{ sealed() }

// Mark is embedded by each implementation of a sealed interface.
type Mark struct{}

func (Mark) sealed() {}
