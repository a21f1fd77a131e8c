package grammar

// An array is the node of JSON arrays.
type array struct {
	length span
	items  []*union // by index; the last serves all that follow
}

func (a *array) item(i int32) *union { return a.items[min(int(i), len(a.items)-1)] }

func (a *array) mayAdd(f frame, room int) bool {
	return f.count < a.length.max && a.item(f.count).need <= room
}

func (a *array) step(f frame, b byte, s *State) (frame, bool) {
	switch {
	case f.phase == start && b == '[':
		f.phase = opened
	case (f.phase == opened || f.phase == afterValue) && b == ']' && f.count >= a.length.min:
		f.phase = closed
	case f.phase == afterValue && b == ',' && a.mayAdd(f, s.room()):
		f.phase = afterComma
	case f.phase == afterComma && b == ' ':
		f.phase = afterCommaSpace
	default:
		return f, false
	}
	return f, true
}

func (a *array) inner(f frame, room int) *union {
	if (f.phase == opened || f.phase == afterComma || f.phase == afterCommaSpace) && a.mayAdd(f, room) {
		return a.item(f.count)
	}
	return nil
}

func (a *array) complete(f frame) bool { return f.phase == closed }

func (a *array) need() int {
	if a.length.empty() {
		return never
	}
	need := 0
	for _, item := range a.items[:min(int(a.length.min), len(a.items))] {
		need = max(need, item.need)
	}
	return 1 + need
}
