package grammar

// A text is the node of JSON strings. Its length counts characters.
type text struct {
	length  span
	pattern pattern // nil for any; it takes length.min into account itself
}

func (t *text) step(f frame, b byte, _ *State) (frame, bool) {
	switch {
	case f.phase == start:
		f.phase = inString
		return f, b == '"'
	case f.phase == closed:
		return f, false
	case b == '"' && f.char.form == between:
		f.phase = closed
		return f, t.mayEnd(f)
	}
	c, r, ok := f.char.step(b)
	if f.char = c; !ok {
		return f, false
	}
	if c.form == between {
		return t.add(f, span{r, r})
	}
	alone, paired := c.outcomes()
	if _, ok = t.add(f, alone); !ok {
		_, ok = t.add(f, paired)
	}
	return f, ok
}

// add appends one of the characters, if any will do.
func (t *text) add(f frame, characters span) (frame, bool) {
	f.count++
	ok := f.count <= t.length.max && !characters.empty()
	if ok && t.pattern != nil {
		f.at, ok = t.pattern.step(f.at, characters, t.length.max-f.count)
	}
	return f, ok
}

// free returns how many characters of any kind may follow.
func (t *text) free(f frame) int {
	if f.phase != inString || f.char.form != between || t.pattern != nil {
		return 0
	}
	return int(t.length.max - f.count)
}

func (t *text) mayEnd(f frame) bool {
	return f.count >= t.length.min && (t.pattern == nil || t.pattern[f.at].distance == 0)
}

func (t *text) complete(f frame) bool { return f.phase == closed }

func (t *text) possible() bool {
	return !t.length.empty() && (t.pattern == nil || t.pattern[0].distance <= t.length.max)
}

func (t *text) holds(s string) bool {
	var f frame
	for _, r := range s {
		var ok bool
		if f, ok = t.add(f, span{r, r}); !ok {
			return false
		}
	}
	return t.mayEnd(f)
}
