package tools

import (
	"crypto/sha256"
	"sync"
)

// maxPlans is how many plans are kept for each tenant.
const maxPlans = 256

// Plans spares each step of a task from decoding its plan again. An entry is a function of its key,
// and holds only the names of tools. The zero value is empty, and safe for concurrent use.
type Plans struct {
	mu       sync.Mutex
	byTenant map[string]map[[sha256.Size]byte][]string
}

func (p *Plans) get(tenant string, key [sha256.Size]byte) ([]string, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	names, ok := p.byTenant[tenant][key]
	return names, ok
}

func (p *Plans) put(tenant string, key [sha256.Size]byte, names []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byTenant == nil {
		p.byTenant = map[string]map[[sha256.Size]byte][]string{}
	}
	if known := p.byTenant[tenant]; known == nil || len(known) >= maxPlans {
		p.byTenant[tenant] = map[[sha256.Size]byte][]string{}
	}
	p.byTenant[tenant][key] = names
}
