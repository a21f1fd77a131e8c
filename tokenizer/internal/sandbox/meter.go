package sandbox

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"
)

const (
	// step is the charge for a value, besides its text.
	step = 16
	// discount divides a charge that is a worst case, such as replacing every character.
	discount = 8
	// guarded names a callable that is already metered.
	guarded = reserved + "guarded"
)

// meter charges one run of a template. Charges are floats so that products cannot wrap around.
type meter struct {
	left     float64
	calls    int       // in progress
	receiver float64   // the length of the value last touched, which a method is bound to
	held     []float64 // the sizes of the inputs of the filters in progress
}

func (m *meter) install(scope map[string]jinja.Value) {
	for name, filter := range map[string]func(v jinja.Value, args []jinja.Value) jinja.Value{
		"touch":    func(v jinja.Value, _ []jinja.Value) jinja.Value { return m.touch(v) },
		"snapshot": func(v jinja.Value, _ []jinja.Value) jinja.Value { return m.snapshot(v, 0) },
		"times":    func(v jinja.Value, args []jinja.Value) jinja.Value { return m.times(v, args[0]) },
		"bound": func(v jinja.Value, _ []jinja.Value) jinja.Value {
			m.charge(step * m.weight(v))
			return v
		},
		// A filter's work is at most the size of its input times the weight of its arguments.
		"hold": func(v jinja.Value, _ []jinja.Value) jinja.Value {
			before := m.left
			v = m.snapshot(v, 0)
			m.held = append(m.held, before-m.left)
			return v
		},
		"scale": func(v jinja.Value, _ []jinja.Value) jinja.Value {
			m.charge(m.held[len(m.held)-1] * m.weight(v) / discount)
			return v
		},
		"release": func(v jinja.Value, _ []jinja.Value) jinja.Value {
			m.held = m.held[:len(m.held)-1]
			return v
		},
		"unknown": func(_ jinja.Value, args []jinja.Value) jinja.Value {
			refuse("the filter %q is not supported", args[0].AsString())
			return jinja.None()
		},
	} {
		scope[reserved+name] = jinja.NewCallable(name, func(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
			return filter(args[0], args[1:]), nil
		})
	}
}

func (m *meter) charge(cost float64) {
	if m.left -= cost; m.left < 0 || math.IsNaN(m.left) {
		refuse("it does far more work than a conversation needs")
	}
}

// touch charges for looking into a value, but not for what it contains.
func (m *meter) touch(v jinja.Value) jinja.Value {
	m.charge(step)
	switch {
	case v.IsCallable():
		return m.guard(v)
	case v.IsList():
		m.receiver = float64(v.AsList().Len())
	case v.IsDict():
		m.receiver = float64(v.AsDict().Len())
		m.charge(m.receiver)
	case v.IsString():
		m.receiver = float64(len(v.AsString()))
		m.charge(m.receiver)
	}
	return v
}

// snapshot charges for all of a value and copies it. It refuses one that contains itself.
func (m *meter) snapshot(v jinja.Value, depth int) jinja.Value {
	if depth > maxDepth {
		refuse("its values nest more than %d deep", maxDepth)
	}
	v = m.touch(v)
	switch {
	case v.IsList():
		items := slices.Clone(v.AsList().Items)
		for i, item := range items {
			items[i] = m.snapshot(item, depth+1)
		}
		return jinja.NewList(items)
	case v.IsDict():
		dict := jinja.NewDict()
		dict.AsDict().Keys = slices.Clone(v.AsDict().Keys)
		for key, item := range v.AsDict().Data {
			m.charge(float64(len(key)))
			dict.AsDict().Data[key] = m.snapshot(item, depth+1)
		}
		return dict
	}
	return v
}

// weight is the most by which an argument can multiply work: its size, or the count it stands for.
func (m *meter) weight(v jinja.Value) float64 {
	before := m.left
	m.snapshot(v, 0)
	var count float64
	switch {
	case v.IsInt():
		count = float64(v.AsInt())
	case v.IsFloat():
		count = v.AsFloat()
	case v.IsString():
		var n int64 // the interpreter reads a count from a string in this way
		if _, err := fmt.Sscanf(v.AsString(), "%d", &n); err == nil {
			count = float64(n)
		}
	}
	return max(before-m.left-step, math.Abs(count), 1)
}

// guard returns a callable that limits recursion, and charges a built-in before it runs.
func (m *meter) guard(v jinja.Value) jinja.Value {
	callee, receiver := v.AsCallable(), m.receiver
	if callee.Name == guarded {
		return v
	}
	return jinja.NewCallable(guarded, func(args []jinja.Value, named map[string]jinja.Value) (jinja.Value, error) {
		if m.calls++; m.calls > maxDepth {
			refuse("its calls nest more than %d deep", maxDepth)
		}
		defer func() { m.calls-- }()
		m.chargeCall(callee.Name, receiver, args)
		return callee.Fn(withPythonSpace(callee.Name, args), named)
	})
}

// chargeCall lets a macro go free: its body is metered.
func (m *meter) chargeCall(name string, receiver float64, args []jinja.Value) {
	switch {
	case name == "str.format": // each argument is substituted into the result so far
		for _, arg := range args {
			receiver *= 1 + m.weight(arg)/3
		}
		m.charge(receiver)
	case strings.HasPrefix(name, "str."):
		m.charge(receiver)
		for _, arg := range args {
			m.charge(receiver * m.weight(arg) / discount)
		}
	case name == "range":
		for _, arg := range args {
			m.charge(step * m.weight(arg))
		}
	case strings.Contains(name, "."):
		m.charge(receiver)
		fallthrough
	case name == "joiner", name == "raise_exception":
		m.snapshot(jinja.NewList(args), 0)
	}
}

func (m *meter) times(a, b jinja.Value) jinja.Value {
	if a.IsInt() {
		a, b = b, a
	}
	switch {
	case a.IsString() && b.IsInt():
		n := max(b.AsInt(), 0)
		m.charge(float64(len(a.AsString())) * float64(n))
		return jinja.NewString(strings.Repeat(a.AsString(), int(n)))
	case a.IsInt() && b.IsInt():
		return jinja.NewInt(a.AsInt() * b.AsInt())
	case a.IsFloat() && b.IsInt():
		return jinja.NewFloat(a.AsFloat() * float64(b.AsInt()))
	case !a.IsFloat() || !b.IsFloat():
		refuse("it multiplies what is neither a number nor a string")
	}
	return jinja.NewFloat(a.AsFloat() * b.AsFloat())
}
