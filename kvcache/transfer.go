package kvcache

import "github.com/divkv/divkv/kernels"

// Has reports whether L2 or L3 holds the KV of a span.
func (c *Cache) Has(key Key) bool { return c.rests(key) || c.active.entries[key] != nil }

// RestingBytes returns the size of a span of so many tokens in L3.
func (c *Cache) RestingBytes(tokens int) int { return kernels.PagesFor(tokens) * c.L3.PageBytes() }

// Export returns a span's pages as they rest in L3, or nil if it is not there. The rest of its last
// page comes with it, so a span that may be exported is Cleared before it is encoded.
func (c *Cache) Export(key Key) ([]byte, error) {
	if !c.rests(key) {
		return nil, nil
	}
	s, size := c.cold.entries[key].Value.(*entry).segment, c.L3.PageBytes()
	data := make([]byte, len(s.pages)*size)
	for i, page := range s.pages {
		if err := c.backend.Read(data[i*size:][:size], c.L3.memory.Page(page)); err != nil {
			return nil, err
		}
	}
	return data, nil
}

// Import puts what Export returned into L3, unless the cache has it or L3 could never hold it.
func (c *Cache) Import(key Key, tokens int, data []byte, vetted bool) error {
	if c.Has(key) || kernels.PagesFor(tokens) > c.L3.pages {
		return nil
	}
	s, err := c.cold.reserve(tokens)
	if err != nil {
		return err
	}
	defer s.Release()
	size := c.L3.PageBytes()
	for i, page := range s.pages {
		c.backend.Write(c.L3.memory.Page(page), data[i*size:][:size])
	}
	c.cold.put(key, s, vetted)
	return nil
}

// Scrub zeroes every free page that has been used, so that nothing is left of forgotten spans.
func (c *Cache) Scrub() error {
	for _, pool := range []*Pool{c.L1, c.L2, c.L3} {
		for _, page := range pool.free {
			c.backend.Zero(pool.memory.Page(page))
		}
	}
	return c.backend.Sync()
}
